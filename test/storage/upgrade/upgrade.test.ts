import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { openRuntime, type Logger, type Runtime, type RuntimeOptions } from 'spillway';
import { afterAll, beforeAll, expect, it, onTestFinished, vi } from 'vitest';
import { eventually } from '../../conformance/helpers.ts';
import { numbers, quiet } from '../../contract/contract-kit.ts';
import { serverForTest } from '../../contract/nats-kit.ts';
import { engines, type EngineName } from '../../support/harness.ts';
import { pipelines } from './pipelines.ts';
import { installRelease, type Release } from './release.ts';

vi.setConfig({ testTimeout: 120_000 });

const project = mkdtempSync(join(tmpdir(), 'spillway-upgrade-'));
let release: Release;
beforeAll(async () => void (release = await installRelease(project)));
afterAll(() => rmSync(project, { recursive: true }));

/** An empty store, and ways to start processes of either version on it. */
async function deployment(engine: EngineName) {
  const dir = mkdtempSync(join(project, 'test-'));
  const callsFile = join(dir, 'calls');
  writeFileSync(callsFile, '');
  vi.stubEnv('CALLS', callsFile);
  const store = engine === 'nats' ? { nats: (await serverForTest()).url } : { dir: join(dir, 'store') };
  const logged: string[] = [];
  const note = (_: object, message: string) => logged.push(message);
  const logger: Logger = { ...quiet, warn: note, error: note };
  async function opened(open: typeof openRuntime, options: RuntimeOptions): Promise<Runtime> {
    const runtime = await open({ ...store, ...options });
    onTestFinished(() => runtime.close());
    return runtime;
  }
  function startOldWorker() {
    const where = store.nats ? ['--nats', store.nats] : ['--dir', join(dir, 'store')];
    const worker = release.startWorker([...where, '--drain-ms', '500'], { VERSION: 'old', CALLS: callsFile });
    onTestFinished(async () => void (worker.child.kill('SIGKILL'), await worker.ended));
    return worker;
  }
  return {
    logged,
    startOldWorker,
    calls: () => readFileSync(callsFile, 'utf8').split('\n').slice(0, -1),
    oldClient: () => opened(release.openRuntime, { logger: quiet }),
    newClient: () => opened(openRuntime, { logger }),
    newWorker: () => opened(openRuntime, { pipelines, logger }),
    async oldWorker() {
      const { child, ended, printed } = startOldWorker();
      await printed(/Worker ready/, 60_000);
      async function stop(signal: NodeJS.Signals = 'SIGTERM') {
        child.kill(signal);
        return (await ended).status;
      }
      return { pid: child.pid, stop };
    },
  };
}

/** Enough to be stored in blobs. */
const wideRows = numbers(20).map((n) => `${n}`.padEnd(50_000, '.'));

it.each(engines)('on the %s engine, a new worker finishes all that a stopped 0.1.0 worker left', async (engine) => {
  const { oldWorker, oldClient, newWorker, calls, logged } = await deployment(engine);
  const worker = await oldWorker();
  const old = await oldClient();
  const keyed = (await old.run('echo', 'keyed', { key: 'k' })).id;
  const lettered = (await old.run('lettered', wideRows)).id;
  const halfMapped = await old.submit('halfMapped', numbers(6));
  const longLoop = await old.submit('longLoop', 0);
  await vi.waitFor(() => expect(calls()).toContain('old add 589'), { timeout: 60_000 });
  const startAt = Date.now() + 5000;
  const delayed = await old.submit('later', 'delayed', { startAt: new Date(startAt) });
  const cancelled = await old.submit('later', 'cancelled', { startAt: new Date('2200-01-01') });
  const retried = await old.submit('retried', 0);
  await eventually(async () => expect((await old.inspect(retried)).children[0]?.failure).toBeDefined());
  expect(await worker.stop()).toBe(0);
  const queued = await Promise.all(['queued', wideRows.join()].map((text) => old.submit('echo', text)));
  await old.close();

  const runtime = await newWorker();

  const valueOf = async (id: string) => (await runtime.result(id)).value;
  expect(await runtime.run('echo', 'other', { key: 'k' })).toMatchObject({ id: keyed, value: 'keyed' });
  expect(await Promise.all(queued.map(valueOf))).toEqual(['queued', wideRows.join()]);
  expect(await valueOf(halfMapped)).toEqual([1, 3, 5, 7, 9, 11]);
  expect(await valueOf(longLoop)).toMatchObject({ state: 600 });
  expect(await valueOf(retried)).toBe(2);
  expect(await valueOf(delayed)).toBeGreaterThanOrEqual(startAt - 1000);
  await runtime.cancel(cancelled);
  await eventually(async () => expect(await runtime.inspect(cancelled)).toMatchObject({ status: 'cancelled' }));
  const { items } = await runtime.deadLetters.list();
  expect(items).toMatchObject([{ runId: lettered, input: wideRows[7] }]);
  await runtime.deadLetters.replay(items.map(({ id }) => id));
  expect(await valueOf(lettered)).toEqual(wideRows.map(() => 50_000));

  const each = (name: string, values: readonly unknown[]) => values.map((value) => `${name} ${String(value)}`);
  expect(
    calls()
      .map((call) => call.slice('old '.length))
      .sort(),
  ).toEqual(
    [
      ...each('echo', ['keyed', 'queued', '0.........']),
      ...each('length', numbers(20)),
      ...each('double', numbers(6)),
      ...each('next', [0, 2, 4, 6, 8, 10]),
      ...each('add', numbers(600)),
      'later delayed',
      'flaky',
    ].sort(),
  );
  expect(logged.filter((message) => !message.startsWith('This nats-server'))).toEqual([]);
});

it('a new process refuses to open beside a 0.1.0 worker, and leaves the cluster as it was', async () => {
  const { oldWorker, oldClient, newWorker, newClient } = await deployment('nats');
  const first = await oldWorker();
  const refusal = new RegExp(`still has workers of Spillway 0.1, .*-${first.pid}-.* Stop them all`);

  await expect(newWorker()).rejects.toThrow(refusal);
  await expect(newClient()).rejects.toThrow(refusal);

  await first.stop();
  await oldWorker();
  const old = await oldClient();
  expect((await old.run('echo', 'still')).value).toBe('still');
  expect((await old.runs()).items).toHaveLength(1);
});

it('once a new worker has started, no 0.1.0 worker does, and a 0.1.0 client has nothing run twice', async () => {
  const { oldWorker, startOldWorker, oldClient, newWorker, calls, logged } = await deployment('nats');
  const worker = await oldWorker();
  const old = await oldClient();
  await old.run('echo', 'before');
  await worker.stop('SIGKILL');
  // The server takes a moment to notice.
  const runtime = await eventually(newWorker);

  const { status, stderr } = await startOldWorker().ended;
  expect([status === 0, stderr]).toEqual([false, expect.stringContaining('Upgrade Spillway')]);

  const id = await old.submit('echo', 'durable', { key: 'k' });
  expect((await runtime.result(id)).value).toBe('durable');
  await expect(old.result(id)).rejects.toThrow('Upgrade Spillway');
  await expect(old.submit('echo', 'durable', { key: 'k' })).rejects.toThrow('Upgrade Spillway');
  await expect(old.run('echo', 'online', { durable: false, deadlineMs: 1500 })).rejects.toThrow();
  expect(calls()).toEqual(['old echo before', 'new echo durable']);
  expect(logged).toContain('A process of Spillway 0.1 is still connected, and gets no answers. Upgrade it.');
});

it('a run of a new client that a 0.1.0 worker has set aside is run by the first new worker', async () => {
  const { oldWorker, oldClient, newClient, newWorker, calls } = await deployment('nats');
  await (await oldWorker()).stop();
  const id = await (await newClient()).submit('echo', 'early');
  const [worker, old] = [await oldWorker(), await oldClient()];
  await eventually(async () => expect(await old.setAside()).toHaveLength(1));
  await worker.stop();

  const runtime = await newWorker();

  expect((await runtime.result(id)).value).toBe('early');
  await eventually(async () => expect(await runtime.setAside()).toEqual([]));
  expect(calls()).toEqual(['new echo early']);
});
