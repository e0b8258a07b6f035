import { Registry } from '@spillway/graph';
import { BatchHistory, Submitter, Sweeper } from '@spillway/journal';
import { encodeMessage, valueOf, type Engine } from '@spillway/protocol';
import { connect } from 'nats';
import { pipeline, type Ref, type Runtime } from 'spillway';
import { expect, it, onTestFinished, vi } from 'vitest';
import { examine } from '../../libs/journal/src/claim.ts';
import { commandLog, journalLog } from '../../libs/journal/src/records.ts';
import { all } from '../contract/contract-kit.ts';
import { engineForTest, onceAvailable, serverForTest } from '../contract/nats-kit.ts';
import { runError, Site } from '../support/harness.ts';
import { logsStreamOf } from '../support/nats-server.ts';
import { batchOf, laterClock, storeOn, sweepLater } from './kit.ts';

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

/** Has a sweep remove a key's run, and leaves the store as it is once the first `kept` records of its journal are back. */
async function bringBack(kept: number) {
  const { server, engine, worker } = await setUp();
  const first = await worker();
  const { id } = await first.run(doubling, 1, { key: 'k' });
  await first.close();
  const log = journalLog(batchOf(id));
  await engine.logs.remove('sweeper');
  const { remove } = engine.logs;
  engine.logs.remove = async (name, upTo) => (name === log ? undefined : remove(name, upTo));
  const unlisted = vi.spyOn(engine.indexes, 'remove');
  const sweeper = new Sweeper(storeOn(engine), [], { maxAgeMs: -1 });
  sweeper.start();
  await vi.waitFor(() => expect(unlisted).toHaveBeenCalledWith('runs', batchOf(id)), 10_000);
  await sweeper.stop();

  const connection = await connect({ servers: server.url });
  const { streams } = await connection.jetstreamManager();
  for (const { sequence } of (await all(engine.logs.read(log, 0))).slice(kept))
    await streams.deleteMessage(logsStreamOf(), sequence, false);
  await connection.close();
  return { id, engine, worker };
}

it.each([
  ['whole', Infinity],
  ['in part', 2],
])('a removed run that is back %s does not answer for its key', async (_, kept) => {
  const { id, worker } = await bringBack(kept);

  expect(await (await worker()).run(doubling, 5, { key: 'k' })).toMatchObject({ id, value: 10 });
});

it('a removed run whose beginning is back, with its queue message, is removed again and not run', async () => {
  const { id, engine, worker } = await bringBack(1);
  await engine.queues.enqueue('doubling', encodeMessage({ batch: batchOf(id) }));
  const runtime = await worker();

  await expect(runtime.result(id)).rejects.toThrow('There is no run');
  await vi.waitFor(async () => expect((await runtime.runs()).items).toEqual([]), 10_000);
});

it('a removed run is not claimed when the message that its submitter queued is back too', async () => {
  const { id, engine } = await bringBack(1);
  const message = { batch: batchOf(id), first: await engine.logs.last(journalLog(batchOf(id))) };

  const verdict = await examine(storeOn(engine, laterClock), new Registry([doubling]), message, {
    worker: 'w',
    lease: '1',
  });

  expect(verdict.type).toBe('drop');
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

it('a key gets an answer if only the beginning of its journal is back, with nothing in the queue', async () => {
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
