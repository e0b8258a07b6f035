import { decodeMessage, encodeMessage, type Engine } from '@spillway/engine';
import { valueOf } from '@spillway/values';
import { BatchHistory, Submitter } from '@spillway/journal';
import { connect } from 'nats';
import { pipeline, type Ref } from 'spillway';
import { describe, expect, it, vi } from 'vitest';
import { journalLog } from '../../libs/journal/src/log/records.ts';
import { eventually, fail, fault, same, upTo } from '../conformance/helpers.ts';
import { all } from '../contract/contract-kit.ts';
import { engines, runError } from '../support/harness.ts';
import { logsStreamOf } from '../support/nats-server.ts';
import { batchOf, openStore, storeOn } from './kit.ts';

const total = pipeline('total', (flow, rows: Ref<{ amount: string }[]>) =>
  flow.step('sum', rows, (given) => given.reduce((sum, row) => sum + Number(row.amount), 0), { onError: 'ignore' }),
);
const echo = pipeline('echo', (flow, text: Ref<string>) => flow.step('second', flow.step('first', text, same), same));
const lettered = pipeline('lettered', (flow, n: Ref<number>) =>
  flow.step('refuse', n, () => fail(fault('invalidData')), { onError: 'deadLetter' }),
);

/** Changes one bit, which turns the first 1 of `1000000` into a 9 if there is one. */
function flipped(bytes: Uint8Array) {
  const changed = Buffer.from(bytes);
  const at = changed.includes('1000000') ? changed.indexOf('1000000') : changed.length >> 1;
  changed.writeUInt8(changed.readUInt8(at) ^ 8, at);
  return changed;
}

/** Has the engine store a damaged copy of whatever is given to this call of it. */
function spoil(engine: Engine, what: 'blob' | 'record' | 'message') {
  const [{ put }, { append }, enqueue] = [engine.blobs, engine.logs, engine.queues.enqueue.bind(engine.queues)];
  if (what === 'blob') engine.blobs.put = (owner, name, bytes) => put.call(engine.blobs, owner, name, flipped(bytes));
  if (what === 'record')
    engine.logs.append = (log, bytes, expected) => append.call(engine.logs, log, flipped(bytes), expected);
  if (what === 'message') engine.queues.enqueue = (queue, bytes) => enqueue(queue, flipped(bytes));
  return engine;
}

async function submitTo(engine: Engine, name: string, input: unknown) {
  const { id, stored } = new Submitter(storeOn(engine), 'caller').submit(name, valueOf(input), {});
  await stored;
  return id;
}

it('no changed bit of a record goes unnoticed', () => {
  const bytes = encodeMessage({ amount: '1000000', rows: [1, 2, 3] });
  for (const bit of upTo(bytes.length * 8).map((n) => n - 1)) {
    const changed = Buffer.from(bytes);
    changed.writeUInt8(changed.readUInt8(bit >> 3) ^ (1 << (bit % 8)), bit >> 3);
    expect(() => decodeMessage(changed, 'The record')).toThrow('The record is damaged');
  }
});

describe.each(engines)('On the %s engine, a changed bit', (kind) => {
  it('in a stored value fails its run as damaged, whatever the policy, and its letter is still listed', async () => {
    const { engine, worker } = await openStore(kind);
    const rows = upTo(100_000).map(() => ({ amount: '1000000' }));
    const id = await submitTo(spoil(await engine(), 'blob'), 'total', rows);
    const runtime = await worker([total]);

    const { failure } = await runError(runtime.result(id));

    expect(failure).toMatchObject({ kind: 'damaged', path: 'total/sum' });
    expect(failure.message).toMatch(`of ${batchOf(id)} is damaged: it does not match its checksum`);
    expect((await runtime.deadLetters.list()).items).toMatchObject([
      { input: undefined, failure: { kind: 'damaged' } },
    ]);
  });

  it('in a journal is named to whoever asks for its run, and costs no other run', async () => {
    const { site, engine, worker } = await openStore(kind);
    const id = await submitTo(spoil(await engine(), 'record'), 'echo', '1000000');
    const runtime = await worker([echo]);
    const other = await runtime.run(echo, 'whole');
    const named = `The journal of the runs ${batchOf(id)}-* is damaged`;

    await expect(runtime.result(id)).rejects.toThrow(named);
    expect((await runtime.runs()).items.map((run) => run.id)).toEqual([other.id]);
    // It is logged once, by the listing or by the sweep that a worker starts with.
    expect(site.logged('error').join()).toMatch(/'\. (Its runs are left out of listings|Retention leaves it as it is)/);
  });

  it("in a key's journal blocks the key until the run is removed, with all that it had stored", async () => {
    const { engine, worker } = await openStore(kind);
    const own = await engine();
    vi.spyOn(own.queues, 'enqueue').mockResolvedValueOnce();
    const put = vi.spyOn(own.blobs, 'put');
    const { id, stored } = new Submitter(storeOn(own), 'caller').submit('echo', valueOf('1000000'.repeat(100_000)), {
      key: 'k',
    });
    await stored;
    const [batch, log] = [batchOf(id), journalLog(batchOf(id))];
    const [first] = await all(own.logs.read(log, 0));
    await own.logs.remove(log);
    await own.logs.append(log, flipped(first?.bytes ?? new Uint8Array(0)));
    await own.queues.enqueue('echo', encodeMessage({ batch }));
    const [owner = '', name = ''] = put.mock.calls[0] ?? [];
    const runtime = await worker([echo], { retention: { maxAgeMs: 4000 } });
    await expect(runtime.run(echo, 'again', { key: 'k' })).rejects.toThrow(`'spillway remove-damaged ${id}'`);
    await eventually(async () => expect(await runtime.setAside()).toHaveLength(1));

    await runtime.removeDamaged(id);

    expect(await own.indexes.size('runs')).toBe(0);
    await expect(own.blobs.get(owner, name).then(() => 'stored')).rejects.toMatchObject({ code: 'missing' });
    expect(await runtime.run(echo, 'again', { key: 'k' })).toMatchObject({ id, value: 'again' });
    await eventually(async () => expect(await runtime.setAside()).toEqual([]));
  });

  it('in one journal does not let a whole one be removed as damaged', async () => {
    const { engine, worker } = await openStore(kind);
    await submitTo(spoil(await engine(), 'record'), 'echo', '1000000');
    const runtime = await worker([echo]);
    const { id } = await runtime.run(echo, 'whole');

    await expect(runtime.removeDamaged(id)).rejects.toMatchObject({ code: 'refused' });
    await expect(runtime.removeDamaged('unknown-0')).rejects.toMatchObject({ code: 'notFound' });
    expect((await runtime.result(id)).value).toBe('whole');
  });

  it('in a queue message is logged, and its run is queued again', async () => {
    const { site, engine, worker } = await openStore(kind);
    const id = await submitTo(spoil(await engine(), 'message'), 'echo', '1000000');

    expect((await (await worker([echo])).result(id)).value).toBe('1000000');
    expect(site.logged('error').join()).toMatch('The message is damaged');
  });

  it.each(['runs', 'letters', 'causes'] as const)('in the index of %s is logged, and hides nothing', async (index) => {
    const { site, engine, worker } = await openStore(kind);
    const runtime = await worker([lettered]);
    const { id } = await runtime.run(lettered, 1);
    await runtime.idle();
    const { indexes } = await engine();
    for (const { key, bytes } of await all(indexes.scan(index))) await indexes.put(index, key, flipped(bytes));

    expect((await runtime.runs()).items).toMatchObject([{ id, status: 'degraded' }]);
    expect((await runtime.deadLetters.list()).items).toMatchObject([{ runId: id }]);
    expect(await runtime.deadLetters.groups()).toMatchObject([{ count: 1 }]);
    expect(site.logged('error')).toEqual([expect.stringContaining(`${batchOf(id)} is damaged`)]);
  });

  it("in the workers' own records is logged, and they go on", async () => {
    const { site, engine, worker } = await openStore(kind);
    const limited = pipeline('limited', (flow, n: Ref<number>) =>
      flow.step('same', n, same, { rateLimit: { key: 'api', perSecond: 100 } }),
    );
    const first = await worker([limited]);
    await first.run(limited, 1);
    await first.close();
    const { logs } = await engine();
    for (const log of ['sweeper', 'pipelines', 'graph/limited', 'protection/keys/0', 'protection/rateLimit/api/0'])
      await logs.append(log, flipped((await logs.last(log))?.bytes ?? new Uint8Array(0)));

    const second = await worker([limited], { retention: { maxAgeMs: 400 } });

    expect((await second.run(limited, 2)).value).toBe(2);
    expect(await second.pipelines()).toMatchObject([{ name: 'limited', nodes: [{ name: 'same' }] }]);
    await eventually(async () => expect((await second.runs()).items).toEqual([]));
    expect(site.logged('error')).toHaveLength(5);
  });
});

/** Deletes one record of a run's journal, as a server does with what it cannot read. */
async function dropRecord(servers: string, { logs }: Engine, id: string, at: number) {
  const records = await all(logs.read(journalLog(batchOf(id)), 0));
  const connection = await connect({ servers });
  const { streams } = await connection.jetstreamManager();
  await streams.deleteMessage(logsStreamOf(), records[at]?.sequence ?? 0, false);
  await connection.close();
}

it('whoever waits for a run hears of damage to a record that it had read, once the run is set aside', async () => {
  const { server, engine, worker } = await openStore('nats');
  const [runtime, own] = [await worker([echo]), await engine()];
  vi.spyOn(own.queues, 'enqueue').mockResolvedValueOnce();
  const id = await submitTo(own, 'echo', 'text');
  // A living worker stays on record as the holder of a batch that it has put back after an error.
  const history = await BatchHistory.read(storeOn(own), batchOf(id));
  history.holder = { worker: (await runtime.workers()).items[0]?.id ?? '', lease: '1' };
  await history.append([]);
  const heard = runtime.result(id).catch((error: unknown) => error);
  await runtime.inspect(id);

  await dropRecord(server?.url ?? '', own, id, 0);
  await own.queues.enqueue('echo', encodeMessage({ batch: batchOf(id) }));

  expect(await heard).toMatchObject({ code: 'damaged' });
});

it.each([
  ['first', 0, 'its first record has gone'],
  ['second', 1, 'the record before its record \\d+ has gone'],
])(
  'a journal whose %s record the server has dropped is damaged, and its key does not run again until it is removed',
  async (_, at, how) => {
    const { server, engine, worker } = await openStore('nats');
    const runtime = await worker([echo]);
    const { id } = await runtime.run(echo, 'once', { key: 'k' });
    await runtime.idle();
    await dropRecord(server?.url ?? '', await engine(), id, at);

    await expect(runtime.inspect(id)).rejects.toThrow(new RegExp(how));
    await expect(runtime.run(echo, 'twice', { key: 'k' })).rejects.toThrow(new RegExp(how));
    await runtime.removeDamaged(id);
    expect((await runtime.run(echo, 'twice', { key: 'k' })).value).toBe('twice');
  },
);
