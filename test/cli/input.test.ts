import { mkdirSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { eventually, expectRefusal, fixture, runIdIn, Shell } from './shell.ts';

const module = fixture('pipelines.ts');
const echo = `spillway run '${module}' echo`;

it('will not write the result over the input, by whatever name', async () => {
  const shell = new Shell();
  shell.write('in.json', [1, -2]);
  const run = await shell.run('run', module, 'doubled', '-i', 'in.json', '-o', './in.json');
  expectRefusal(run, /--output \.\/in\.json is the input.*Name another file/);
  expect(shell.read('in.json')).toBe('[1,-2]');
});

it('reads a pipe that is named as a file, and takes \\t for a tab', async () => {
  const line = `printf 'a\\tb\\n1\\t2\\n' | ${echo} -i /dev/stdin --format csv --delimiter '\\t'`;
  expect(JSON.parse((await new Shell().paste(line)).stdout)).toEqual([{ a: 1, b: 2 }]);
});

it.each([
  ['SIGINT', 130],
  ['SIGTERM', 143],
] as const)('removes its copy of stdin on %s', async (signal, status) => {
  const shell = new Shell({ TMPDIR: 'temporary' });
  const temporary = join(shell.dir, 'temporary');
  mkdirSync(temporary);
  const copies = () => readdirSync(temporary).filter((name) => name.startsWith('spillway-'));
  const { child, ended, printed } = shell.start('run', module, 'gated', '-i', '-');
  child.stdin.end('[1]');
  await eventually(() => expect(shell.read('calls')).toContain('second'));
  expect(copies()).toHaveLength(1);
  child.kill(signal);
  await printed(/Pausing/);
  shell.write('open');
  expect({ status: (await ended).status, left: copies() }).toEqual({ status, left: [] });
});

it.each([
  ['', /^stdin, line 1: .*not valid JSON.*If it is not JSON, add --format/],
  ['--format jsonl', /^stdin, line 1: /],
])('calls stdin by that name when it cannot be read with %j', async (flags, message) => {
  expectRefusal(await new Shell().paste(`printf 'a,b\\n1,2\\n' | ${echo} -i - ${flags}`), message);
});

it.each([
  ['in.txt', 'a,b\n', /or set --format\./],
  ['in.csv', '1,2\n3,4\n', /Set --header if it is a name, --skip-lines if .* --no-header, with --columns,/],
  ['in.csv', 'set format,set format\n1,2\n', /named "set format"\. .* set --skip-lines/],
])('advises flags, not the options of the library, for %s with %j', async (name, text, message) => {
  const shell = new Shell();
  expectRefusal(await shell.run('run', module, 'echo', '-i', shell.write(name, text)), message);
});

it("reads a letter's new input with the options of run", async () => {
  const shell = new Shell();
  const id = runIdIn(await shell.run('run', module, 'single', '-i', shell.write('in.json', -2)));
  const edit = ['-i', shell.write('edit.txt', 21), '--format', 'json'];
  await shell.run('dlq', 'replay', '--run', id, '-m', module, ...edit, '-o', 'out.jsonl');
  expect(shell.read('out.jsonl')).toBe('42\n');
});

function withParts(): Shell {
  const shell = new Shell();
  mkdirSync(join(shell.dir, 'parts'));
  shell.write('parts/a.csv', 'n\n1\n');
  shell.write('parts/b.csv', 'n\n2\n');
  return shell;
}

it.each([
  `${echo} -i parts/a.csv -i parts/b.csv`,
  `spillway run -i parts/*.csv '${module}' echo`,
  `spillway run '${module}' --input parts/* echo`,
  `${echo} -i 'parts/*.csv'`,
  `${echo} -i parts`,
  `echo '[{"n":1}]' | gzip | ${echo} -i - parts/b.csv`,
])('reads every input of %s', async (line) => {
  expect(JSON.parse((await withParts().paste(line)).stdout)).toEqual([{ n: 1 }, { n: 2 }]);
});

it.each([
  [`-i 'parts/*' -o parts/b.csv`, /--output parts\/b\.csv is one of the inputs/],
  ['-i parts -o parts/new.parquet', /is in the input folder parts, so the next run would read it too/],
  [`-i 'parts/*.csv' -o parts/new.csv`, /matches the input pattern parts\/\*\.csv, so the next run would read it too/],
  [`-i '**/*.csv' -o new.csv`, /matches the input pattern/],
])('refuses %s', async (flags, message) => {
  expectRefusal(await withParts().paste(`${echo} ${flags}`), message);
});

it.each([`-i 'parts/*.csv' -o parts/new.tsv`, `-i 'parts/*.csv' -o new.csv`, '-i parts -o parts/_new.csv'])(
  'takes %s, whose output is never read',
  async (flags) => {
    expect((await withParts().paste(`${echo} ${flags}`)).stderr).toContain('Wrote 2 rows');
  },
);

it('names both files of a conflict, and the flag that settles it', async () => {
  const shell = withParts();
  shell.write('parts/c.csv', 'n\nx\n');
  const run = await shell.run('run', module, 'echo', '-i', 'parts');
  expectRefusal(
    run,
    /Column "n" has numbers in parts\/a\.csv, but text in parts\/c\.csv\. Declare its type in --columns/,
  );
});

it('keeps the spelling of a column that one of the files lacks, through a step', async () => {
  const shell = withParts();
  shell.write('parts/c.csv', 'n,price\n3,1.50\n');
  await shell.run('run', module, 'echo', '-i', 'parts', '-o', 'out.csv');
  expect(shell.read('out.csv')).toBe('n,price\n1,\n2,\n3,1.50\n');
});
