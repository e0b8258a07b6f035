import type { RunOutcome } from 'spillway';
import { describe, expect, it } from 'vitest';
import { eventually, expectRefusal, fixture, onBothEngines, runIdIn, Shell } from './shell.ts';

const module = fixture('pipelines.ts');

onBothEngines('run', (newShell) => {
  it('prints only the result on stdout, and gives the same run for the same key', async () => {
    const shell = newShell();
    const first = await shell.run('run', module, 'echo', '--param', 'zip=00501', '--key', 'k');
    expect(first).toMatchObject({ status: 0, stdout: '"00501"\n' });
    expect(first.stderr).toContain('a handler prints');
    expect(await shell.json('run', module, 'echo', '--key', 'k')).toEqual({
      id: runIdIn(first),
      status: 'succeeded',
      revision: 1,
      value: '00501',
      losses: [],
    });
    expect((await shell.run('runs')).stdout).toMatch(new RegExp(`^${runIdIn(first)} +echo +succeeded .* k$`, 'm'));
    expectRefusal(await shell.run('result', 'nothing-0'), /nothing-0/);
  });

  it('exits with 3 when degraded, and prints the command that heals the output', async () => {
    const shell = newShell();
    const run = await shell.run(
      'run',
      module,
      'doubled',
      '-i',
      shell.write('in.json', [1, -2, 3]),
      '-o',
      'my out.jsonl',
    );
    expect(run).toMatchObject({ status: 3, stdout: '' });
    expect(run.stderr).toContain('doubled/double: 1 held as dead letters (invalidData NEGATIVE: -2 is negative)');
    expect(shell.read('my out.jsonl')).toBe('2\n6\n');
    expect((await shell.run('losses')).stdout).toMatch(/1 +1 +doubled\/double +deadLetter .*-2 is negative/);
    expect(await shell.run('result', runIdIn(run), '--allow-degraded')).toMatchObject({
      status: 0,
      stdout: '[\n  2,\n  6\n]\n',
    });

    const replay = /spillway dlq replay .*/.exec(run.stderr)?.[0];
    expect(await shell.paste(`${replay} --param lenient=true`)).toMatchObject({ status: 0 });
    expect(shell.read('my out.jsonl')).toBe('2\n-4\n6\n');
  });

  it('exits with 1 when the run fails, and writes no output', async () => {
    const shell = newShell();
    const run = await shell.paste(`echo -5 | spillway run '${module}' single --input - --output out.json --json`);
    expect(run.status).toBe(1);
    expect(JSON.parse(run.stdout)).toMatchObject({ status: 'failed', failure: { path: 'single/double' } });
    expect(run.stderr).toMatch(/failed at single\/double.\n +invalidData NEGATIVE: -5 is negative\n.*dlq replay/s);
    expect(shell.has('out.json')).toBe(false);
  });

  it('can be watched and cancelled from other processes', async () => {
    const shell = newShell();
    const run = shell.start('run', module, 'gated');
    const id = await run.printed(/Run (\S+) of gated started/);
    const watch = shell.start('inspect', id, '--watch');
    await watch.printed(/└ second +running/);
    expect(await shell.json('cancel', id)).toEqual({ id, status: 'cancelled' });
    expect(await run.ended).toMatchObject({ status: 1, stderr: expect.stringContaining('was cancelled') });
    expect(await watch.ended).toMatchObject({ status: 0, stdout: expect.stringContaining('gated: cancelled') });
  });

  it('goes on with the child runs of a job that was killed after its own run had ended', async () => {
    const shell = newShell();
    const first = shell.start('run', module, 'parent');
    await first.printed(/Waiting for child runs/);
    first.child.kill('SIGKILL');
    const id = runIdIn(await first.ended);
    shell.write('open');
    const second = await shell.run('run', module, 'parent');
    expect(runIdIn(second)).toBe(id);
    expect(await shell.json('inspect', JSON.parse(second.stdout) as string)).toMatchObject({ status: 'succeeded' });
  });

  it('waits for a child run', async () => {
    const shell = newShell();
    const run = shell.start('run', module, 'parent');
    await run.printed(/Waiting for child runs/);
    shell.write('open');
    const child = JSON.parse((await run.ended).stdout) as string;
    expect(await shell.json('inspect', child)).toMatchObject({ pipeline: 'gated', status: 'succeeded' });
  });
});

describe('run', () => {
  it('reads CSV with declared columns', async () => {
    const shell = new Shell();
    shell.write('in.csv', 'zip,count\n10001,2\n');
    await shell.run('run', module, 'echo', '-i', 'in.csv', '--columns', 'zip:text,count:integer', '-o', 'out.jsonl');
    expect(JSON.parse(shell.read('out.jsonl'))).toEqual({ zip: '10001', count: 2 });
  });

  it('names the line of a malformed input', async () => {
    const shell = new Shell();
    expectRefusal(await shell.run('run', module, 'echo', '-i', shell.write('in.jsonl', '1\n{oops\n')), /line 2/);
  });

  it('fails at its deadline', async () => {
    const { failure } = await new Shell().json<RunOutcome>('run', module, 'gated', '--deadline-ms', '1');
    expect(failure?.kind).toBe('deadline');
  });

  it('needs no name for the only pipeline, and exits though the module holds a timer', async () => {
    expect(await new Shell().run('run', fixture('holds-a-timer.mjs'))).toMatchObject({ status: 0, stdout: '42\n' });
  });
});

it.each([
  ['its script', 'CREATE SQL FUNCTION other; RETURN SELECT 1 AS n; SELECT 2 AS n;'],
  ['its script, before a function of the same name', 'CREATE SQL FUNCTION job; RETURN SELECT 1 AS n; SELECT 2 AS n;'],
  [
    'the function of its name',
    'CREATE SQL FUNCTION a; RETURN SELECT 1 AS n; CREATE SQL FUNCTION Job; RETURN SELECT 2 AS n;',
  ],
])('runs, of a SQL file with several pipelines, %s', async (_title, sql) => {
  const shell = new Shell();
  expect(await shell.json('run', shell.write('job.sql', sql))).toMatchObject({ value: [{ n: 2 }] });
});

describe('an embedded run that is killed', () => {
  async function killedRun(shell: Shell, ...args: string[]): Promise<string> {
    const run = shell.start('run', module, 'gated', ...args);
    const id = await run.printed(/Run (\S+) of gated started/);
    await eventually(async () => expect((await shell.run('inspect', id)).stdout).toMatch(/first +succeeded/));
    run.child.kill('SIGKILL');
    await run.ended;
    shell.write('open');
    return id;
  }

  it('is named by the next run, with a command that does not run its finished nodes again', async () => {
    const shell = new Shell();
    const id = await killedRun(shell);
    const { stderr } = await shell.run('run', module, 'echo');
    expect(stderr).toContain(`Another job is unfinished, and is left alone: run ${id} of gated`);
    expect(await shell.json('inspect', id)).toMatchObject({ status: 'running' });
    expect(await shell.paste(/spillway resume .*/.exec(stderr)?.[0] ?? '')).toMatchObject({
      status: 0,
      stdout: '"through"\n',
    });
    expect(shell.read('calls').match(/first/g)).toHaveLength(1);
  });

  it('is finished by the same command, which starts a new run only after that', async () => {
    const shell = new Shell();
    const args = ['-i', shell.write('in.json', [1]), '-p', 'size=1'];
    const id = await killedRun(shell, ...args);
    const listed = await shell.run('runs');
    expect(listed.stdout).not.toContain('KEY');
    expect(listed.stderr).toContain(`spillway inspect ${id}`);
    expect(await shell.json('run', module, 'gated', ...args)).toMatchObject({ id, value: 'through' });
    expect(shell.read('calls').match(/first/g)).toHaveLength(1);
    await shell.run('run', module, 'gated', ...args);
    expect(shell.read('calls').match(/first/g)).toHaveLength(2);
  });

  it.each([
    ['input', (shell: Shell) => ['-i', shell.write('in.json', [2])]],
    ['param', () => ['-i', 'in.json', '-p', 'size=2']],
  ])('does not stand in for a run with another %s', async (_, argsIn) => {
    const shell = new Shell();
    const id = await killedRun(shell, '-i', shell.write('in.json', [1]));
    const next = await shell.json<RunOutcome>('run', module, 'gated', ...argsIn(shell));
    expect(next.status).toBe('succeeded');
    expect(next.id).not.toBe(id);
  });

  it.each([
    ['is', 'the same files', '_SUCCESS', true],
    ['is not', 'one more file', 'b.json', false],
  ])('%s finished by a run over a pattern with %s', async (_is, _files, added, isSame) => {
    const shell = new Shell();
    shell.write('a.json', [1]);
    const id = await killedRun(shell, '-i', '?.json');
    shell.write(added, [2]);
    expect((await shell.json<RunOutcome>('run', module, 'gated', '-i', '?.json')).id === id).toBe(isSame);
  });

  it('makes result say what to start, and resumes with --module', async () => {
    const shell = new Shell();
    const id = await killedRun(shell);
    expectRefusal(await shell.run('result', id), new RegExp(`spillway result ${id} --module MODULE`));
    expect(await shell.run('result', id, '--module', module)).toMatchObject({ status: 0, stdout: '"through"\n' });
  });
});
