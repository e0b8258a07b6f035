import type { Page, WorkerInfo } from 'spillway';
import { describe, expect, it } from 'vitest';
import { eventually, fixture, isAlive, natsShells, onBothEngines, type Shell, type Started } from './shell.ts';

const module = fixture('pipelines.ts');

async function pidsOf(worker: Started): Promise<number[]> {
  return (await worker.printed(/\(pid (.*)\)/)).split(', ').map(Number);
}

async function workersIn(shell: Shell): Promise<readonly WorkerInfo[]> {
  return (await shell.json<Page<WorkerInfo>>('workers')).items;
}

onBothEngines('worker', (newShell) => {
  it('takes over the run of a killed process, and lets its handler finish after SIGTERM', async () => {
    const shell = newShell();
    const run = shell.start('run', module, 'gated');
    const id = await run.printed(/Run (\S+) of gated started/);
    await eventually(() => expect(shell.read('calls')).toContain('second'));
    run.child.kill('SIGKILL');
    await run.ended;

    const worker = await shell.worker(module, '--concurrency', '7', '--worker-version', 'v1');
    expect(await workersIn(shell)).toMatchObject([{ pid: worker.child.pid, concurrency: 7, version: 'v1' }]);
    await eventually(() => expect(shell.read('calls').match(/second/g)).toHaveLength(2));
    worker.child.kill('SIGTERM');
    await worker.printed(/Draining/);
    shell.write('open');
    const { status, stdout, stderr } = await worker.ended;
    expect(status).toBe(0);
    expect(stdout).toMatch(/^Worker ready: .*\n$/);
    for (const line of stderr.trimEnd().split('\n')) expect(JSON.parse(line)).toHaveProperty('msg');

    expect(await shell.run('result', id, '--module', module)).toMatchObject({ status: 0, stdout: '"through"\n' });
    expect(shell.read('calls').match(/second/g)).toHaveLength(2);
  });
});

describe('workers on NATS', () => {
  const newShell = natsShells();

  it('says which pool a run waits for, until a worker of that pool comes', async () => {
    const shell = newShell();
    const run = shell.start('run', module, 'pooled');
    await run.printed(/pooled\/model waits for .*gpu/);
    const worker = await shell.worker(module, '--pool', 'gpu');
    expect(await run.ended).toMatchObject({ status: 0, stdout: `${worker.child.pid}\n` });
  });

  it('restarts a child that dies, and stops them all on SIGTERM', async () => {
    const shell = newShell();
    const parent = await shell.worker(module, '--processes', '2');
    const [victim = NaN, survivor = NaN] = await pidsOf(parent);
    process.kill(victim, 'SIGKILL');
    const replacement = Number(await parent.printed(/"child":(\d+),"msg":"A worker process is ready again/));
    expect((await workersIn(shell)).map(({ pid }) => pid).sort()).toEqual([survivor, replacement].sort());
    parent.child.kill('SIGTERM');
    expect((await parent.ended).status).toBe(0);
    expect([survivor, replacement].filter(isAlive)).toEqual([]);
  });

  it('leaves no child behind when the parent is killed', async () => {
    const parent = await newShell().worker(module, '--processes', '2');
    const children = await pidsOf(parent);
    parent.child.kill('SIGKILL');
    await eventually(() => expect(children.filter(isAlive)).toEqual([]));
  });
});
