import { expect, it } from 'vitest';
import { onTerminal, whyNoTerminal } from './on-terminal.ts';
import { fixture, runIdIn, Shell } from './shell.ts';

const module = fixture('pipelines.ts');

it('draws a progress bar and a live tree on a terminal', async ({ skip }) => {
  if (whyNoTerminal) skip(whyNoTerminal);
  const shell = new Shell({ TERM: 'xterm' });
  const run = onTerminal(shell, `run "${module}" slowRows --input ${shell.write('in.json', [1, -2, 3, 100])}`);
  await run.printed(/█+░+ 3\/4 .*1 lost +slowRows\/double/);
  const watch = onTerminal(shell, `inspect ${await run.printed(/Run (\S+) of/)} --watch`);
  await watch.printed(/double .* 3\/4/);
  shell.write('open');
  expect(await run.ended).toMatchObject({ status: 3, stdout: expect.stringContaining('is degraded') });
  expect(await watch.ended).toMatchObject({ status: 0, stdout: expect.stringContaining('slowRows: degraded') });
});

it('folds many partitions into a count, and lists the failed one', async () => {
  const shell = new Shell();
  const rows = Array.from({ length: 200 }, (_, n) => (n === 57 ? -2 : n));
  const run = await shell.run('run', module, 'parts', '--input', shell.write('in.json', rows));
  const lines = (await shell.run('inspect', runIdIn(run))).stdout.trimEnd().split('\n');
  expect(lines.slice(2)).toEqual([
    expect.stringMatching(/^parts +degraded/),
    expect.stringMatching(/^└ each +degraded .* 200→199/),
    expect.stringMatching(/^ {2}├ 57 +failed .* invalidData NEGATIVE: -2 is negative$/),
    expect.stringMatching(/^ {2}└ 199 parts +succeeded$/),
  ]);
});

it('counts the log lines of many failing rows instead of printing them', async () => {
  const shell = new Shell();
  const { stderr } = await shell.run('run', module, 'logged', '-i', shell.write('in.json', Array(5000).fill(-2)));
  expect(stderr).toMatch(/… and [\d,]+ more lines/);
  expect(stderr.split('\n').length).toBeLessThan(30);
});

it('lets no escape sequence of a row, a key or an error through', async () => {
  const shell = new Shell();
  const nasty = '\u001b[2J\u009b31m\u0007\r\u202e';
  const run = await shell.run(
    'run',
    module,
    'shouting',
    '-i',
    shell.write('in.json', [nasty, `bad${nasty}`]),
    '--key',
    nasty,
  );
  const id = runIdIn(run);
  expect(JSON.parse(run.stdout)).toEqual([nasty]);
  const views = [['inspect', id], ['runs'], ['dlq', 'list', '--letters'], ['dlq', 'show', `${id}.1`], [nasty]];
  for (const { stdout, stderr } of [run, ...(await Promise.all(views.map((args) => shell.run(...args))))]) {
    expect(stdout + stderr).toContain('\\u001b[2J');
    expect((stdout + stderr).replaceAll('\n', '')).not.toMatch(/[\p{Cc}\u202e]/u);
  }
});
