import { mkdirSync, readdirSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import type { Page, RunSummary } from 'spillway';
import { describe, expect, it } from 'vitest';
import { eventually, expectRefusal, natsShells, onBothEngines, root, runIdIn, Shell, type Started } from './shell.ts';

const rowCount = 300;
const concurrency = 5;
const command = ['run', 'job.mjs', '-i', 'in.jsonl', '-o', 'out.jsonl'];

/** Every call is a line of `calls`. From row 101 on, calls take 50 ms for as long as `slow` exists, and hang while `stuck` does. */
const source = `
import { appendFileSync, existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { pipeline } from 'spillway';
import { prompt } from './prompts.mjs';

async function ask(row) {
  appendFileSync('calls', row.id + '\\n');
  if (row.id > 100 && existsSync('slow')) await sleep(row.id > 150 ? 1000 : 50);
  while (row.id > 100 && existsSync('stuck')) await sleep(20);
  if (row.id === 200 && existsSync('broken')) throw new Error('broken');
  return { ...row, prompt };
}
export const job = pipeline('job', (flow, rows) => flow.map('ask', rows, ask, { concurrency: ${concurrency}, chunkSize: 50 }));
`;

function lines(count: number, first = 1): string {
  return Array.from({ length: count }, (_, at) => `{"id":${first + at}}\n`).join('');
}

function project(shell: Shell): Shell {
  mkdirSync(join(shell.dir, 'node_modules'));
  symlinkSync(root, join(shell.dir, 'node_modules/spillway'), 'junction');
  shell.write('job.mjs', source);
  shell.write('prompts.mjs', "export { prompt } from './text.mjs';");
  shell.write('text.mjs', "export const prompt = 'v1';");
  shell.write('in.jsonl', lines(rowCount));
  shell.write('calls');
  return shell;
}

const calls = (shell: Shell): number[] => shell.read('calls').split('\n').filter(Boolean).map(Number);
const repeats = (shell: Shell): number => calls(shell).length - new Set(calls(shell)).size;
const remove = (shell: Shell, name: string): void => rmSync(join(shell.dir, name));

function output(shell: Shell): { id: number; prompt: string }[] {
  return shell
    .read('out.jsonl')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line) as { id: number; prompt: string });
}

function expectWhole(shell: Shell): void {
  expect(output(shell).map(({ id }) => id)).toEqual(Array.from({ length: rowCount }, (_, at) => at + 1));
}

/** Starts the job, and resolves when it is part-way. */
async function partWay(shell: Shell, hold: 'slow' | 'stuck', ...args: string[]): Promise<Started & { id: string }> {
  shell.write(hold);
  const run = shell.start(...command, ...args);
  const id = await run.printed(/Run (\S+) of job (?:started|has this key)/);
  await eventually(() => expect(calls(shell).some((row) => row > 100)).toBe(true));
  return Object.assign(run, { id });
}

async function interrupted(shell: Shell, signal: NodeJS.Signals = 'SIGINT', ...args: string[]) {
  const run = await partWay(shell, 'slow', ...args);
  run.child.kill(signal);
  const ended = await run.ended;
  remove(shell, 'slow');
  return { ...ended, id: run.id };
}

onBothEngines('a job that is stopped', (newShell) => {
  it.each([
    ['SIGINT', 130],
    ['SIGTERM', 143],
  ] as const)('pauses on %s, and the same command goes on and calls no row twice', async (signal, status) => {
    const shell = project(newShell());
    shell.write('out.jsonl', 'yesterday');
    const before = readdirSync(shell.dir);
    const first = await interrupted(shell, signal);
    expect(first.status).toBe(status);
    expect(first.stderr).toContain(`is paused. It has done ${calls(shell).length} of 300 rows at job/ask.`);
    expect(readdirSync(shell.dir).filter((name) => name !== '.spillway')).toEqual(before);
    expect(shell.read('out.jsonl')).toBe('yesterday');
    expect((await shell.json<Page<RunSummary>>('runs', '--status', 'paused')).items).toHaveLength(1);
    const second = await shell.run(...command);
    expect([second.status, runIdIn(second), repeats(shell)]).toEqual([0, first.id, 0]);
    expectWhole(shell);
  });

  it('quits at once on a second Ctrl-C, and the same command still goes on', async () => {
    const shell = project(newShell());
    const run = await partWay(shell, 'stuck');
    run.child.kill('SIGINT');
    await eventually(async () => expect(await shell.json('inspect', run.id)).toMatchObject({ state: 'pausing' }));
    run.child.kill('SIGINT');
    expect((await run.ended).status).toBe(130);
    remove(shell, 'stuck');
    expect(runIdIn(await shell.run(...command))).toBe(run.id);
    expectWhole(shell);
    expect(repeats(shell)).toBeLessThanOrEqual(concurrency);
  });

  it('stops if a file that it imports has changed, and mixes the two only with --resume', async () => {
    const shell = project(newShell());
    const { id } = await interrupted(shell);
    const done = calls(shell).length;
    shell.write('text.mjs', "export const prompt = 'v2';");
    const { status, stderr } = await shell.run(...command);
    expect([status, calls(shell).length, shell.has('out.jsonl')]).toEqual([2, done, false]);
    expect(stderr).toContain(`The code has changed since run ${id} began this job: text.mjs.`);
    expect(stderr).toMatch(new RegExp(`It has done ${done} of 300 rows.*--resume.*--fresh`, 's'));
    expect((await shell.run(...command, '--resume')).status).toBe(0);
    expect(output(shell).filter(({ prompt }) => prompt === 'v1')).toHaveLength(done);
    expect(calls(shell)).toHaveLength(rowCount);
  });

  it('is left alone by a trial, which names it', async () => {
    const shell = project(newShell());
    const { id } = await interrupted(shell);
    shell.write('calls');
    const trial = await shell.run(...command, '--limit', '20');
    expect(trial.stderr).toContain(`Another job is paused, and is left alone: run ${id} of job.`);
    expect([trial.status, calls(shell).length, output(shell).length]).toEqual([0, 20, 20]);
    expect(runIdIn(await shell.run(...command))).toBe(id);
  });
});

onBothEngines('a job that is killed', (newShell) => {
  it('is not worked on by another job, and starts again with --fresh', async () => {
    const shell = project(newShell());
    const run = await partWay(shell, 'stuck');
    run.child.kill('SIGKILL');
    await run.ended;
    remove(shell, 'stuck');
    shell.write('calls');
    shell.write('job.mjs', `${source}// a comment`);
    shell.write('text.mjs', "export const prompt = 'v2';");
    const trial = await shell.run('run', 'job.mjs', '-i', shell.write('20.jsonl', lines(20)));
    expect(trial).toMatchObject({
      status: 0,
      stderr: expect.stringContaining(`unfinished, and is left alone: run ${run.id}`),
    });
    expect(await shell.run('result', run.id, '-m', 'job.mjs')).toMatchObject({
      status: 2,
      stderr: expect.stringContaining('The code has changed'),
    });
    expect((await shell.run(...command)).stderr).toContain('began this job: job.mjs, text.mjs.');
    expect(calls(shell)).toHaveLength(20);
    expect((await shell.run(...command, '--fresh')).status).toBe(0);
    expect(output(shell).filter(({ prompt }) => prompt === 'v2')).toHaveLength(rowCount);
    expect(calls(shell)).toHaveLength(20 + rowCount);
    expect(await shell.json('inspect', run.id)).toMatchObject({ status: 'cancelled' });
  });
});

describe('a job on separate workers', () => {
  const newShell = natsShells();
  const withWorkers = async (): Promise<[Shell, Started[]]> => {
    const shell = project(newShell());
    return [shell, await Promise.all([1, 2].map(() => shell.worker('job.mjs')))];
  };

  it('pauses on Ctrl-C, and calls no row twice', async () => {
    const [shell] = await withWorkers();
    const { id } = await interrupted(shell);
    expect(await shell.json('inspect', id)).toMatchObject({ status: 'paused' });
    expect([runIdIn(await shell.run(...command)), repeats(shell)]).toEqual([id, 0]);
    expectWhole(shell);
  });

  it('is handed over by the same command if they have finished it since the command was killed', async () => {
    const [shell] = await withWorkers();
    const run = await partWay(shell, 'stuck');
    run.child.kill('SIGKILL');
    await run.ended;
    remove(shell, 'stuck');
    await eventually(async () => expect(await shell.json('inspect', run.id)).toMatchObject({ status: 'succeeded' }));
    const paid = calls(shell).length;
    expect([runIdIn(await shell.run(...command)), calls(shell).length]).toEqual([run.id, paid]);
    expectWhole(shell);
    expect(runIdIn(await shell.run(...command))).not.toBe(run.id);
  });

  it('calls no row twice when they are stopped with SIGTERM', async () => {
    const [shell, workers] = await withWorkers();
    shell.write('slow');
    const { id } = await shell.json<{ id: string }>('run', 'job.mjs', '-i', 'in.jsonl', '--no-wait');
    await eventually(() => expect(calls(shell).some((row) => row > 100)).toBe(true));
    for (const { child } of workers) child.kill('SIGTERM');
    await Promise.all(workers.map(({ ended }) => ended));
    remove(shell, 'slow');
    expect((await shell.run('result', id, '-m', 'job.mjs', '-o', 'out.jsonl')).status).toBe(0);
    expect(repeats(shell)).toBe(0);
    expectWhole(shell);
  });
});

describe('--key', () => {
  it('is refused with another input or param, and not with the same rows in a file that was written again', async () => {
    const shell = project(new Shell());
    const keyed = [...command, '--key', 'nightly', '-p', 'size=1'];
    const id = runIdIn(await shell.run(...keyed));
    shell.write('in.jsonl', lines(rowCount));
    expect(runIdIn(await shell.run(...keyed))).toBe(id);
    expectRefusal(await shell.run(...keyed, '-p', 'size=2'), /another value for the param size/);
    expectRefusal(await shell.run(...keyed, '--limit', '20'), /had another input/);
    shell.write('in.jsonl', lines(rowCount, 2));
    remove(shell, 'out.jsonl');
    expectRefusal(await shell.run(...keyed), new RegExp(`--key nightly belongs to run ${id}, which had another input`));
    expectRefusal(await shell.paste('echo [1] | spillway run job.mjs -i - --key nightly --no-wait'), /another input/);
    expect([shell.has('out.jsonl'), calls(shell).length]).toEqual([false, rowCount]);
  });

  it('goes on with its paused run', async () => {
    const shell = project(new Shell());
    const { id } = await interrupted(shell, 'SIGINT', '--key', 'nightly');
    expect([runIdIn(await shell.run(...command, '--key', 'nightly')), repeats(shell)]).toEqual([id, 0]);
    expectWhole(shell);
  });
});

describe('pause, resume and result --partial', () => {
  it('pause a run from another terminal, give its rows so far, and let its own command finish it', async () => {
    const shell = project(new Shell());
    const run = await partWay(shell, 'slow');
    expect(await shell.json('pause', run.id)).toEqual({ id: run.id, status: 'paused' });
    await run.printed(/is paused. Waiting for it to be resumed/);
    expectRefusal(await shell.run('result', run.id), /is paused. Add --partial/);
    expect((await shell.run('result', run.id, '--partial', '-o', 'out.jsonl')).status).toBe(0);
    expect(output(shell).map(({ id }) => id)).toEqual(calls(shell).sort((a, b) => a - b));
    remove(shell, 'slow');
    expect((await shell.run('resume', run.id, '--no-wait')).status).toBe(0);
    expect([(await run.ended).status, repeats(shell)]).toEqual([0, 0]);
    expectWhole(shell);
  });

  it('go on with a cancelled run once they have its module, and then the same command is a new job', async () => {
    const shell = project(new Shell());
    const { id } = await interrupted(shell);
    await shell.run('cancel', id);
    expectRefusal(await shell.run('resume', id), new RegExp(`spillway resume ${id} --module MODULE`));
    expect((await shell.run('resume', id, '-m', 'job.mjs', '-o', 'out.jsonl')).status).toBe(0);
    expect(repeats(shell)).toBe(0);
    expectWhole(shell);
    expect(runIdIn(await shell.run(...command))).not.toBe(id);
  });

  it('say so when they go on with other code', async () => {
    const shell = project(new Shell());
    const { id } = await interrupted(shell);
    shell.write('text.mjs', "export const prompt = 'v2';");
    const { status, stderr } = await shell.run('resume', id, '-m', 'job.mjs');
    expect([status, repeats(shell)]).toEqual([0, 0]);
    expect(stderr).toContain('text.mjs. What is done is kept, and the new code does the rest.');
  });

  it('go on with a failed run, by the command that it prints', async () => {
    const shell = project(new Shell());
    shell.write('broken');
    const { status, stderr } = await shell.run(...command);
    remove(shell, 'broken');
    expect([status, (await shell.paste(/spillway resume .*/.exec(stderr)?.[0] ?? '')).status]).toEqual([1, 0]);
    expect(calls(shell).filter((row) => row === 1)).toHaveLength(1);
    expectWhole(shell);
  });
});

it('refuses --limit for an input that is not rows', async () => {
  const shell = project(new Shell());
  expectRefusal(await shell.run('run', 'job.mjs', '--limit', '5'), /there is no input/);
  expectRefusal(await shell.run('run', 'job.mjs', '-i', shell.write('in.json', { a: 1 }), '--limit', '5'), /one value/);
});
