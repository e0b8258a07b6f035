import { clockOf, steadyClock, type Clock } from '@spillway/base';
import { decodeMessage, encodeMessage, EngineError, type Engine } from '@spillway/engine';
import { park, Submitter, Waker } from '@spillway/journal';
import { valueOf } from '@spillway/values';
import { pipeline, type Ref } from 'spillway';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { allSlots, placeOf, staleLog, wakeLog } from '../../libs/journal/src/parking/slots.ts';
import { eventually, upTo } from '../conformance/helpers.ts';
import { all } from '../contract/contract-kit.ts';
import { engines } from '../support/harness.ts';
import { batchOf, openStore, storeOn, sweepLater } from './kit.ts';

const [hourMs, dayMs] = [3_600_000, 86_400_000];
const echo = pipeline('p', (flow, n: Ref<number>) => flow.step('same', n, (value) => value));

const clockAhead = (ms: number): Clock => clockOf(steadyClock, () => Date.now() + ms);

/** Resolves with the batch of each. */
function submitAt(engine: Engine, dates: readonly number[]): Promise<string[]> {
  const submitter = new Submitter(storeOn(engine), 'caller');
  const submitted = dates.map((startAt) => submitter.submit('p', valueOf(1), { startAt }));
  return Promise.all(submitted.map(({ batch, stored }) => stored.then(() => batch)));
}

async function startWaker(engine: Engine, clock: Clock): Promise<Waker> {
  const waker = new Waker(storeOn(engine, clock), clock);
  onTestFinished(() => waker.stop());
  await waker.start();
  return waker;
}

/** Has one waker deal with all that is due so far ahead. */
async function wakeAhead(engine: Engine, ms: number): Promise<void> {
  const waker = await startWaker(engine, clockAhead(ms));
  await eventually(async () => {
    const last = await engine.logs.last('wakes/timetable');
    const { openings } = decodeMessage(last?.bytes ?? new Uint8Array()) as {
      openings: [number, { at?: number; claim?: object }][];
    };
    expect(openings.filter(([, { at = 0, claim }]) => claim ?? at <= Date.now() + ms)).toEqual([]);
  });
  await waker.stop();
}

/** The batches that messages are queued for from now on, through any of the engines. */
function queuedThrough(...through: Engine[]): () => string[] {
  const spies = through.map((engine) => vi.spyOn(engine.queues, 'enqueue').mockClear());
  return () =>
    spies.flatMap((spy) => spy.mock.calls.map(([, bytes]) => (decodeMessage(bytes) as { batch: string }).batch));
}

async function storedWakes({ logs }: Engine): Promise<unknown[]> {
  const records = await Promise.all(
    allSlots.flatMap((slot) => [wakeLog(slot), staleLog(slot)]).map((log) => all(logs.read(log, 0))),
  );
  return records.flat().flatMap(({ bytes }) => (decodeMessage(bytes) as unknown[][]).map(([batch]) => batch));
}

/** The engine of a process that dies before the write with this number. */
function dyingAt(engine: Engine, step: number): { dying: Engine; hasDied: () => boolean } {
  let writes = 0;
  const mortal =
    <Args extends unknown[], T>(write: (...args: Args) => Promise<T>) =>
    (...args: Args): Promise<T> =>
      writes++ < step ? write(...args) : Promise.reject(new EngineError('closed', 'It has died.'));
  const replacing = <Port extends object>(port: Port, ...names: (keyof Port)[]): Port =>
    new Proxy(port, {
      get(target, name) {
        const call = (target[name as keyof Port] as () => Promise<unknown>).bind(target);
        return names.includes(name as keyof Port) ? mortal(call) : call;
      },
    });
  const logs = replacing(engine.logs, 'append', 'remove');
  const dying = {
    ...engine,
    logs,
    indexes: replacing(engine.indexes, 'put', 'remove'),
    queues: replacing(engine.queues, 'enqueue'),
  };
  return { dying, hasDied: () => writes > step };
}

describe.each(engines)('On the %s engine', (kind) => {
  it('a worker that is back after a year reads the runs that are due, and not those that wait', async () => {
    const own = await (await openStore(kind)).engine();
    const due = await submitAt(
      own,
      [hourMs, dayMs, 300 * dayMs].map((ms) => Date.now() + ms),
    );
    await submitAt(
      own,
      upTo(300).map((n) => Date.now() + 900 * dayMs + n * 1000),
    );
    const queued = queuedThrough(own);
    const [read, last] = [vi.spyOn(own.logs, 'read'), vi.spyOn(own.logs, 'last')];

    await wakeAhead(own, 365 * dayMs);

    expect(queued().sort()).toEqual(due.sort());
    expect(read).toHaveBeenCalledTimes(3);
    expect(last.mock.calls.filter(([log]) => log.startsWith('journal/'))).toHaveLength(3);
  });

  it('a sweep reads at most 1,000 listings of waiting runs, and the next goes on from there', async () => {
    const own = await (await openStore(kind)).engine();
    const [oldest] = await submitAt(own, [Date.now() + 60_000]);
    await own.logs.remove('wakes/timetable');
    await submitAt(
      own,
      upTo(1100).map((n) => Date.now() + dayMs + n * 1000),
    );
    const queued = queuedThrough(own);

    await sweepLater(own);
    expect([queued(), await own.indexes.size('runs')]).toEqual([[], 0]);
    await sweepLater(own);
    expect(queued()).toEqual([oldest]);
  });

  it('no wake is lost when a worker dies before any one of its writes', async () => {
    const own = await (await openStore(kind)).engine();
    // The second is in the same wide slot, and is moved on from it.
    const stretchMs = 1024 * 16 ** 4;
    let [step, hadDied] = [0, true];
    for (; hadDied && step < 30; step++) {
      const first = (Math.ceil(Date.now() / stretchMs) + 2) * stretchMs;
      const batches = await submitAt(own, [first, first + 3 * hourMs]);
      const queued = queuedThrough(own);
      const { dying, hasDied } = dyingAt(own, step);
      const waker = await startWaker(dying, clockAhead(first - Date.now()));
      await eventually(() => expect(waker.size).toBe(0));
      await waker.stop();
      hadDied = hasDied();
      expect(queued()).not.toContain(batches[1]);

      await wakeAhead(own, 5 * dayMs);

      expect(queued()).toEqual(expect.arrayContaining(batches));
      expect(await own.indexes.size('delayed')).toBe(0);
    }
    expect([hadDied, step > 5]).toEqual([false, true]);
  });

  it('a wake that is stored while its slot is being emptied, or after that, is not lost', async () => {
    const own = await (await openStore(kind)).engine();
    const wakeAt = Date.now() - 1000;
    const [first = '', during = '', after = ''] = await submitAt(
      own,
      [1, 2, 3].map((n) => Date.now() + n * dayMs),
    );
    const parkPast = (batch: string) => park(storeOn(own), { batch, queue: 'p/v2', wakeAt });
    await parkPast(first);
    const queued = queuedThrough(own);
    const remove = own.logs.remove.bind(own.logs);
    vi.spyOn(own.logs, 'remove').mockImplementationOnce((...args) => parkPast(during).then(() => remove(...args)));

    await startWaker(own, clockAhead(0));
    await eventually(() => expect(queued()).toEqual([first, during]));
    await parkPast(after);

    await eventually(async () => expect(await own.queues.depth('p/v2')).toBe(3));
  });

  it('nothing is removed from a slot by sequences that were read before a reconnection', async () => {
    const own = await (await openStore(kind)).engine();
    const [batch = ''] = await submitAt(own, [Date.now() + 1000]);
    const clock = clockAhead(2000);
    const store = storeOn(own, clock);
    vi.spyOn(own.queues, 'enqueue').mockImplementationOnce(() => Promise.resolve(void store.reconnections++));
    const waker = new Waker(store, clock);
    onTestFinished(() => waker.stop());

    await waker.start();

    await eventually(async () => expect(await own.queues.depth('p')).toBe(1));
    await eventually(async () => expect(await storedWakes(own)).not.toContain(batch));
  });

  it('several workers queue each batch once', async () => {
    const { engine } = await openStore(kind);
    const several = await Promise.all([engine(), engine(), engine()]);
    const queued = queuedThrough(...several);
    const batches = await submitAt(
      several[0],
      upTo(40).map((n) => Date.now() + hourMs + n * dayMs),
    );

    await Promise.all(several.map((one) => wakeAhead(one, 100 * dayMs)));

    expect(queued().sort()).toEqual(batches.sort());
  });

  it("a run waits for the store's clock when that is set back, and starts when it is set forward", async () => {
    const own = await (await openStore(kind)).engine();
    let setByMs = 0;
    const clock = clockOf(steadyClock, () => Date.now() + setByMs);
    const startAt = Date.now() + 10_000;
    const batches = await submitAt(own, [startAt, startAt + dayMs]);
    const queued = queuedThrough(own);
    const waker = await startWaker(own, clock);
    // The worker learns that the clock has been set back only when it asks.
    const check = vi.spyOn(own.clock, 'check').mockImplementationOnce(() => Promise.resolve(void (setByMs = -hourMs)));
    const last = vi.spyOn(own.logs, 'last');
    setByMs = 10_000;
    await eventually(() =>
      expect([check.mock.calls.length, last.mock.settledResults[0]?.type]).toEqual([1, 'fulfilled']),
    );
    expect([waker.size, queued()]).toEqual([0, []]);

    setByMs = 2 * dayMs;

    await eventually(() => expect(queued().sort()).toEqual(batches.sort()));
  });

  it('within an hour, a cancelled run has left no wake, and a key that was submitted again only one', async () => {
    const { engine, worker, client } = await openStore(kind);
    await (await worker([echo])).close();
    const [own, caller] = [await engine(), await client()];
    const startAt = Date.UTC(2200, 0);
    await caller.cancel(await caller.submit('p', 1, { startAt }));
    let kept = '';
    for (const _ of upTo(3)) kept = await caller.submit('p', 1, { startAt, key: 'k' });

    await wakeAhead(own, hourMs + 1000);

    expect(await storedWakes(own)).toEqual([batchOf(kept)]);
    expect((await all(own.indexes.scan('delayed'))).map(({ key }) => key)).toEqual([batchOf(kept)]);
  });

  it('a delayed batch that has a queue message, as Spillway 0.1 left it, is parked and starts at its time', async () => {
    const { engine, worker } = await openStore(kind);
    const own = await engine();
    const [batch = ''] = await submitAt(own, [Date.now() + dayMs]);
    for (const { bytes } of await all(own.indexes.scan('delayed'))) await own.indexes.put('runs', batch, bytes);
    await Promise.all([own.indexes.remove('delayed', batch), own.logs.remove('wakes/timetable')]);
    await own.queues.enqueue('p', encodeMessage({ batch }));

    const runtime = await worker([echo]);
    await eventually(async () =>
      expect([await own.queues.depth('p'), await all(own.queues.leased('p'))]).toEqual([0, []]),
    );
    await runtime.close();

    expect([await own.indexes.size('runs'), await own.indexes.size('delayed')]).toEqual([0, 1]);
    const queued = queuedThrough(own);
    await wakeAhead(own, dayMs);
    expect(queued()).toEqual([batch]);
  });

  it('a damaged timetable is made again from the slots', async () => {
    const own = await (await openStore(kind)).engine();
    const batches = await submitAt(own, [Date.now() + hourMs, Date.now() + dayMs]);
    await own.logs.append('wakes/timetable', Buffer.from('damaged'));
    const queued = queuedThrough(own);

    await wakeAhead(own, dayMs);

    expect(queued().sort()).toEqual(batches.sort());
  });

  it('a sweep starts a run whose wake is damaged, and leaves one whose wake is still to come', async () => {
    const own = await (await openStore(kind)).engine();
    const startAt = Date.now() + 100_000;
    const log = wakeLog(placeOf(startAt, Date.now()).slot);
    const batches = await submitAt(own, [startAt]);
    await own.logs.remove(log);
    await own.logs.append(log, Buffer.from('damaged'));
    const queued = queuedThrough(own);
    await sweepLater(own);
    await wakeAhead(own, 100_000);
    expect(queued()).toEqual([]);

    await sweepLater(own);

    expect(queued()).toEqual(batches);
  });
});

it('a worker goes on waking runs after the NATS server has come back empty', async () => {
  const { server, worker } = await openStore('nats');
  const runtime = await worker([echo]);
  await runtime.submit(echo, 1, { delayMs: dayMs });
  await runtime.run(echo, 2, { delayMs: 50 });

  await server?.restart({ wipe: true });

  expect((await runtime.run(echo, 3, { delayMs: 50 })).value).toBe(3);
});
