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
  const { child, ended } = shell.start('run', module, 'gated', '-i', '-');
  child.stdin.end('[1]');
  await eventually(() => expect(shell.read('calls')).toContain('second'));
  expect(copies()).toHaveLength(1);
  child.kill(signal);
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
