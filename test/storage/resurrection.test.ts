import { BatchHistory, Submitter, Sweeper } from '@spillway/journal';
import { clockOf, steadyClock } from '@spillway/base';
import { encodeMessage, type Engine } from '@spillway/engine';
import { valueOf } from '@spillway/values';
import { connect } from 'nats';
import { pipeline, type Ref, type Runtime } from 'spillway';
import { expect, it, onTestFinished, vi } from 'vitest';
import { moveOut } from '../../libs/journal/src/ownership/moves.ts';
import { commandLog, journalLog } from '../../libs/journal/src/log/records.ts';
import { all } from '../contract/contract-kit.ts';
import { engineForTest, onceAvailable, serverForTest } from '../contract/nats-kit.ts';
import { runError, Site } from '../support/harness.ts';
import { logsStreamOf } from '../support/nats-server.ts';
import { batchOf, storeOn, sweepLater } from './kit.ts';

// From 2.10, nats-server notes a removal in its newest block of messages, and drops that block once it has no message left.
// After a SIGKILL it reads its blocks again, and what was removed from an older one is back.

const doubling = pipeline('doubling', (flow, n: Ref<number>) =>
  flow.step('double', n, (value) => (value < 0 ? new Promise<number>(() => undefined) : value * 2)),
);

async function setUp() {
  const server = await serverForTest();
  const site = new Site();
  onTestFinished(() => site.close());
  const store = { dir: undefined, nats: server.url, leaseMs: 1000 };
  return { server, engine: await engineForTest(server.url), worker: () => site.worker([doubling], store) };
}

/** Leaves a journal and a command under the key. */
async function cancelledRun(runtime: Runtime) {
  const id = await runtime.submit(doubling, -1, { key: 'k' });
  await vi.waitFor(async () => expect((await runtime.inspect(id)).status).toBe('running'), 10_000);
  await runtime.cancel(id);
  await runtime.idle();
  return { id, batch: id.slice(0, -2) };
}

/** Appends a block's worth. */
async function pad({ logs }: Engine, log: string) {
  for (let count = 0; count < 17; count++) await logs.append(log, new Uint8Array(500_000));
}

it('a key that was used again does not meet its earlier run when a killed server brings that back', async () => {
  const { server, engine, worker } = await setUp();
  const first = await worker();
  const { id, batch } = await cancelledRun(first);
  await pad(engine, 'kept');
  await pad(engine, 'passing');
  await storeOn(engine).removals.add((await BatchHistory.read(storeOn(engine), batch)).start);
  await Promise.all([journalLog(batch), commandLog(batch)].map((log) => engine.logs.remove(log)));
  await pad(engine, 'passing');
  await engine.logs.remove('passing');
  expect(await first.submit(doubling, -2, { key: 'k' })).toBe(id);
  await first.close();

  await server.kill();
  await server.restart();
  await onceAvailable(() => engine.logs.last('kept'));

  const second = await worker();
  await vi.waitFor(async () => {
    expect(await second.inspect(id)).toMatchObject({ status: 'running', children: [{ state: 'running' }] });
  }, 10_000);
  expect(JSON.stringify(await second.timeline(id))).not.toContain('cancelled');
  await second.cancel(id);
  expect((await runError(second.result(id))).status).toBe('cancelled');
});

it('a removed run that is back whole does not answer for its key', async () => {
  const { engine, worker } = await setUp();
  const first = await worker();
  const { id } = await first.run(doubling, 1, { key: 'k' });
  await first.close();
  await engine.logs.remove('sweeper');
  // The sweep removes all but the journal, which is as if that had come back.
  const { remove } = engine.logs;
  engine.logs.remove = async (log, upTo) => (log.startsWith('journal/') ? undefined : remove(log, upTo));
  const unlisted = vi.spyOn(engine.indexes, 'remove');
  const sweeper = new Sweeper(storeOn(engine), [], { maxAgeMs: -1 });
  sweeper.start();
  await vi.waitFor(() => expect(unlisted).toHaveBeenCalledWith('runs', batchOf(id)), 10_000);
  await sweeper.stop();

  expect(await (await worker()).run(doubling, 5, { key: 'k' })).toMatchObject({ id, value: 10 });
});

/** Leaves the first record, the listing and the queue message of a run that has been removed. */
async function bringBackBeginning(engine: Engine) {
  const store = storeOn(
    engine,
    clockOf(steadyClock, () => Date.now() - 86_400_000),
  );
  const { id, batch, stored } = new Submitter(store, 'caller').submit('doubling', valueOf(1), { key: 'k' });
  await stored;
  await store.removals.add((await BatchHistory.read(store, batch)).start);
  return id;
}

it('a removed run whose beginning is back does not answer for its key', async () => {
  const { engine, worker } = await setUp();
  vi.spyOn(engine.queues, 'enqueue').mockResolvedValue();
  const id = await bringBackBeginning(engine);

  expect(await (await worker()).run(doubling, 5, { key: 'k' })).toMatchObject({ id, value: 10 });
});

it('a removed run whose beginning is back, with its queue message, is removed again and not run', async () => {
  const { engine, worker } = await setUp();
  // A store in which a run was removed has had a worker. Without its records, the removal would look like a purged stream.
  await (await worker()).close();
  const id = await bringBackBeginning(engine);
  const runtime = await worker();

  await expect(runtime.result(id)).rejects.toThrow('There is no run');
  await vi.waitFor(async () => expect((await runtime.runs()).items).toEqual([]), 10_000);
});

it('a listing that is newer than the restored journals does not have another run taken for removed', async () => {
  const { server, engine, worker } = await setUp();
  const first = await worker();
  const { id } = await first.run(doubling, 1);
  await first.close();
  const { start } = await BatchHistory.read(storeOn(engine), batchOf(id));
  const connection = await connect({ servers: server.url });
  const { streams } = await connection.jetstreamManager();
  const { config } = await streams.info(logsStreamOf());
  await streams.delete(config.name);
  await streams.add(config);
  await connection.close();
  for (let sequence = 1; sequence < start; sequence++) await engine.logs.append('other', encodeMessage({}));
  const submit = () => new Submitter(storeOn(engine), 'caller').submit('doubling', valueOf(4), { key: 'k' });
  const { batch, stored } = submit();
  await stored;
  expect((await BatchHistory.read(storeOn(engine), batch)).start).toBe(start);

  await sweepLater(engine, { maxAgeMs: 60_000 });

  expect(await submit().stored).toBe(false);
});

it('a removed journal that is back in the middle of a move does not start the moved run again', async () => {
  const { engine } = await setUp();
  const store = storeOn(engine);
  const { id, batch, stored } = new Submitter(store, 'caller').submit('doubling', valueOf(4), {});
  await stored;
  const history = await BatchHistory.read(store, batch);
  await history.append([{ type: 'move', run: 0, stage: 'moving' }]);
  await store.removals.add(history.start);

  await moveOut(store, history, []);

  expect(await engine.logs.last(journalLog(id))).toBeUndefined();
});

it('a key is free if only the end of its journal is back', async () => {
  const { engine, worker } = await setUp();
  const runtime = await worker();
  const { id, batch } = await cancelledRun(runtime);
  const [first, ...rest] = await all(engine.logs.read(journalLog(batch), 0));
  await storeOn(engine).removals.add(first?.sequence ?? 0);
  await engine.logs.remove(journalLog(batch));
  for (const { bytes } of rest) await engine.logs.append(journalLog(batch), bytes);

  await expect(runtime.inspect(id)).rejects.toThrow('There is no run');
  expect(await runtime.run(doubling, 4, { key: 'k' })).toMatchObject({ id, value: 8 });
  expect((await runtime.result(id)).value).toBe(8);
});

it('a key gets an answer if its worker has gone and its queue message is lost', async () => {
  const { engine, worker } = await setUp();
  const store = storeOn(engine);
  vi.spyOn(engine.queues, 'enqueue').mockResolvedValue();
  const { batch, stored } = new Submitter(store, 'caller').submit('doubling', valueOf(4), { key: 'k' });
  await stored;
  const history = await BatchHistory.read(store, batch);
  history.holder = { worker: 'gone', lease: '1' };
  await history.append([]);

  expect((await (await worker()).run(doubling, 4, { key: 'k' })).value).toBe(8);
});
