import { openEmbeddedEngine } from '@spillway/embedded';
import type { Engine } from '@spillway/engine';
import { BatchHistory, removeIfDamaged } from '@spillway/journal';
import { pipeline, type Context, type Flow, type Pipeline, type Ref } from 'spillway';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { commandLog } from '../../libs/journal/src/log/records.ts';
import { moveOut } from '../../libs/journal/src/ownership/moves.ts';
import { eventually, fail, fault, upTo } from '../conformance/helpers.ts';
import { all, quiet } from '../contract/contract-kit.ts';
import { engines, runError, type EngineName } from '../support/harness.ts';
import { workerOn } from '../support/worker-on.ts';
import { batchOf, openStore, storeOn, sweepLater } from './kit.ts';

/** A handler that counts up, and hangs the first time that it is given one of `stops`. */
function counter(...stops: number[]) {
  const calls: number[] = [];
  const count = (n: number) => {
    const isFirst = !calls.includes(n);
    calls.push(n);
    return isFirst && stops.includes(n) ? new Promise<number>(() => undefined) : n + 1;
  };
  const reaches = (n: number) => vi.waitFor(() => expect(calls).toContain(n), { timeout: 25_000, interval: 5 });
  return { calls, count, reaches };
}

type Count = ReturnType<typeof counter>['count'];

const loopOf = (flow: Flow, start: Ref<number>, count: Count, times: number, name = 'count') =>
  flow.loop('rounds', start, (inner, n) => ({ next: inner.step(name, n, count) }), { times }).state;

const counting = (count: Count, times: number) =>
  pipeline('counting', (flow, start: Ref<number>) => loopOf(flow, start, count, times));

/** Each round emits its number, or else leaves a letter until it is replayed. */
const emitting = (count: Count, times: number, isLost: (n: number) => boolean) =>
  pipeline('counting', (flow, start: Ref<number>) => {
    const check = (n: number, { revision }: Context) =>
      isLost(n) && revision === 1 ? fail(fault('invalidData')) : [n];
    const round = (inner: Flow, n: Ref<number>) => ({
      next: inner.step('count', n, count),
      emit: inner.step('check', n, check, { onError: 'deadLetter' }),
    });
    return flow.loop('rounds', start, round, { times }).rows;
  });

/** Counts what is read of journals and blobs, and what is written. */
function watch(engine: Engine) {
  const seen = { recordsRead: 0, bytesRead: 0, recordBytesWritten: 0, blobBytesWritten: 0 };
  const { logs, blobs } = engine;
  const [read, append] = [logs.read.bind(logs), logs.append.bind(logs)];
  const [get, put] = [blobs.get.bind(blobs), blobs.put.bind(blobs)];
  logs.read = async function* (log, after) {
    for await (const record of read(log, after)) {
      seen.recordsRead++;
      seen.bytesRead += record.bytes.length;
      yield record;
    }
  };
  logs.append = (log, bytes, expected) => ((seen.recordBytesWritten += bytes.length), append(log, bytes, expected));
  blobs.get = (owner, name) => get(owner, name).then((bytes) => ((seen.bytesRead += bytes.length), bytes));
  blobs.put = (owner, name, bytes) => ((seen.blobBytesWritten += bytes.length), put(owner, name, bytes));
  return seen;
}

/** A store whose workers make a checkpoint every `recordsPerCheckpoint` records. */
async function storeWith(kind: EngineName, recordsPerCheckpoint?: number) {
  const store = await openStore(kind);
  const errors: string[] = [];
  const logger = { ...quiet, error: (_: unknown, message: string) => void errors.push(message) };
  async function worker(served: Pipeline[], prepare?: (engine: Engine) => void, every = recordsPerCheckpoint) {
    const engine = await store.engine();
    prepare?.(engine);
    const seen = watch(engine);
    const runtime = await workerOn(engine, served, { recordsPerCheckpoint: every, logger });
    onTestFinished(() => runtime.close());
    return { runtime, seen };
  }
  /** Submits a run, and closes its worker once `until` has resolved. */
  async function interrupt(served: Pipeline<number>, until: () => Promise<void>) {
    const { runtime } = await worker([served]);
    const id = await runtime.submit(served, 0);
    await until();
    await runtime.close();
    return id;
  }
  return { ...store, errors, worker, interrupt };
}

describe.each(engines)('On the %s engine, a loop with a long journal', (kind) => {
  it('is taken over and waited for by reading its last records, and is inspected whole', async () => {
    const { worker, interrupt } = await storeWith(kind);
    const { calls, count, reaches } = counter(600);
    const id = await interrupt(counting(count, 601), () => reaches(600));

    const { runtime, seen } = await worker([counting(count, 601)]);
    await eventually(() => expect(calls.length).toBe(602));
    expect(seen.recordsRead).toBeLessThan(250);
    expect(seen.bytesRead).toBeLessThan(100_000);

    expect((await runtime.result(id)).value).toBe(601);
    expect(seen.recordsRead).toBeLessThan(500);
    expect(calls.length).toBe(602);
    const rounds = (await runtime.inspect(id)).children[0]?.children ?? [];
    expect(rounds.filter(({ children }) => children[0]?.state === 'succeeded').length).toBe(601);
  });

  it('keeps its rows and losses through takeovers, and is then healed in its early rounds', async () => {
    const { worker, interrupt, client, engine } = await storeWith(kind, 4);
    const { calls, count, reaches } = counter(30, 60);
    const served = emitting(count, 70, (n) => n === 2 || n === 3 || n === 40);
    const id = await interrupt(served, () => reaches(30));
    const second = await worker([served]);
    await reaches(60);
    const user = await client();
    expect(await user.deadLetters.discard(`${id}.2`)).toBe(1);
    const { logs } = await engine();
    const commands = async () => (await all(logs.read(commandLog(batchOf(id)), 0))).length;
    const before = await commands();
    // It waits for the revision to end, which the third worker sees to.
    const replay = user.deadLetters.replay([`${id}.1`, `${id}.3`]);
    await eventually(async () => expect(await commands()).toBe(before + 1));
    await second.runtime.close();

    await worker([served]);

    const [healed] = await replay;
    expect(healed?.value).toEqual(upTo(70).flatMap((n) => (n === 4 ? [] : n - 1)));
    expect(healed?.losses.map(({ path }) => path)).toEqual(['counting/rounds/4/check']);
    expect(calls.length).toBe(72);
  });

  it('is taken over from the journal itself if its checkpoint is damaged', async () => {
    const { worker, interrupt, errors } = await storeWith(kind, 4);
    const { calls, count, reaches } = counter(30);
    const id = await interrupt(counting(count, 40), () => reaches(30));

    const { runtime } = await worker([counting(count, 40)], ({ blobs }) => {
      const get = blobs.get.bind(blobs);
      blobs.get = async (owner, name) => (await get(owner, name)).subarray(1);
    });

    expect((await runtime.result(id)).value).toBe(40);
    expect(calls.length).toBe(41);
    expect(errors[0]).toMatch(/is damaged.* It was only a checkpoint\. The journal of .* is read instead\./);
  });
});

describe('With checkpoints', () => {
  it('a loop in a loop in a partition goes on in the rounds where it was', async () => {
    const { worker, interrupt, engine } = await storeWith('embedded', 4);
    const { calls, count, reaches } = counter(155, 1155);
    const part = pipeline('part', (flow, rows: Ref<number[]>) => {
      const start = flow.step('first', rows, ([n]) => n as number);
      const outer = flow.loop('outer', start, (inner, n) => ({ next: loopOf(inner, n, count, 10) }), { times: 16 });
      return flow.step('last', outer.state, (n) => [n]);
    });
    const served = pipeline('nested', (flow, start: Ref<number>) => {
      const starts = flow.step('starts', start, (n) => [n, n + 1000]);
      return flow.partition('parts', starts, part, { size: 1 });
    });
    const id = await interrupt(served, () => reaches(155).then(() => reaches(1155)));

    const actorsAt = async (depth: 'whole' | 'resumable') =>
      (await BatchHistory.read(storeOn(await engine()), batchOf(id), depth)).runs[0]?.actors.size;
    expect(await actorsAt('whole')).toBeGreaterThan(680);
    expect(await actorsAt('resumable')).toBeLessThan(150);

    const { runtime } = await worker([served]);

    expect((await runtime.result(id)).value).toEqual([160, 1160]);
    expect(calls.length).toBe(322);
  });

  it(
    'a loop that loses work in every round takes up less with them than with its journal',
    { timeout: 90_000 },
    async () => {
      const { site } = await openStore('embedded');
      const engine = await openEmbeddedEngine({ dir: site.dir, sync: false, logger: quiet });
      const seen = watch(engine);
      const served = emitting(counter().count, 1000, () => true);
      const runtime = await workerOn(engine, [served]);
      onTestFinished(() => runtime.close());

      const { losses } = await runtime.run(served, 0);

      expect(losses.map(({ path, count }) => [path, count])).toEqual([['counting/rounds/*/check', 1000]]);
      expect(seen.blobBytesWritten).toBeLessThan(seen.recordBytesWritten);
    },
  );

  it('a short run reads and writes none', async () => {
    const { worker } = await storeWith('embedded');
    const served = counting(counter().count, 50);
    const { runtime, seen } = await worker([served]);

    await runtime.run(served, 0);

    expect(seen).toMatchObject({ recordsRead: 0, blobBytesWritten: 0 });
  });

  it('a worker still does not take a run whose finished call had a node that its code lacks', async () => {
    const { worker, interrupt } = await storeWith('embedded', 4);
    const { count, reaches } = counter(30);
    const version = (name: string) => {
      const callee = pipeline('callee', (flow, n: Ref<number>) => loopOf(flow, n, count, 5, name));
      return pipeline('caller', (flow, n: Ref<number>) => loopOf(flow, flow.call('call', callee, n), count, 40));
    };
    const id = await interrupt(version('old'), () => reaches(30));

    const { runtime } = await worker([version('new')]);

    await eventually(async () =>
      expect((await runtime.inspect(id)).waitingFor).toContain('caller/call/rounds/1/old has finished, and is missing'),
    );
  });

  it('a run moves out of its batch with its whole history, while a caller waits for it', async () => {
    const { worker, engine, client } = await storeWith('embedded', 4);
    const { count, reaches } = counter(30);
    const served = emitting(count, 40, (n) => n === 2);
    const first = await worker([served]);
    const [id] = await Promise.all([first.runtime.submit(served, 0), first.runtime.submit(served, 1000)]);
    await reaches(30);
    await first.runtime.close();
    const user = await client();
    const result = user.result(id);
    const store = storeOn(await engine());
    expect(await moveOut(store, await BatchHistory.read(store, batchOf(id), 'resumable'), [0])).toBe(true);

    await worker([served]);

    expect((await result).status).toBe('degraded');
    const [healed] = await user.deadLetters.replay({ run: id });
    expect(healed?.value).toEqual(upTo(40).map((n) => n - 1));
  });

  it('an ended run is replayed by an owner that took its batch over for another run', async () => {
    const { worker, client } = await storeWith('embedded', 4);
    const calls: number[] = [];
    const hangsLate = (n: number) => (calls.push(n) && n === 1030 ? new Promise<number>(() => undefined) : n + 1);
    const served = pipeline('counting', (flow, start: Ref<number>) => {
      const check = (n: number, { revision }: Context) =>
        n === 2 && revision === 1 ? fail(fault('invalidData')) : [n];
      const round = (inner: Flow, n: Ref<number>) => ({
        next: inner.step('count', n, hangsLate),
        emit: inner.step('check', n, check, { onError: 'deadLetter' }),
        until: inner.step('until', n, (given) => given === 4),
      });
      return flow.loop('rounds', start, round).rows;
    });
    const first = await worker([served]);
    const [id, other] = await Promise.all([first.runtime.submit(served, 0), first.runtime.submit(served, 1000)]);
    await eventually(() => expect(calls).toContain(1030));
    await first.runtime.close();
    await worker([served]);
    await eventually(() => expect(calls.slice(-2)).toEqual([1030, 1030]));
    const user = await client();

    const [healed] = await user.deadLetters.replay({ run: id });
    await user.cancel(other);

    expect(healed?.value).toEqual([0, 1, 2, 3, 4]);
    expect(calls.filter((n) => n < 1000)).toEqual([0, 1, 2, 3, 4]);
    expect((await runError(user.result(other))).status).toBe('cancelled');
  });

  it('a replay that is taken over before it has one of its own still uses the earlier results', async () => {
    const { worker, client } = await storeWith('embedded', 4);
    const { calls, count } = counter();
    const healing = counter(2);
    const served = pipeline('counting', (flow, start: Ref<number>) => {
      const check = async (n: number, { revision }: Context) =>
        n === 2 && revision === 1 ? fail(fault('invalidData')) : [n === 2 ? await healing.count(n) : n + 1];
      const round = (inner: Flow, n: Ref<number>) => ({
        next: inner.step('count', n, count),
        emit: inner.step('check', n, check, { onError: 'deadLetter' }),
      });
      return flow.loop('rounds', start, round, { times: 40 }).rows;
    });
    const first = await worker([served]);
    const { id } = await first.runtime.run(served, 0);
    await first.runtime.close();
    const second = await worker([served], undefined, 1000);
    const replay = (await client()).deadLetters.replay({ run: id });
    await healing.reaches(2);
    await second.runtime.close();

    await worker([served]);

    expect((await replay)[0]?.value).toEqual(upTo(40));
    expect(calls.length).toBe(40);
  });

  it('a run that is damaged before its checkpoint gives its result, and can be given up', async () => {
    const { worker, engine } = await storeWith('embedded', 4);
    const served = counting(counter().count, 40);
    const { runtime } = await worker([served]);
    const { id } = await runtime.run(served, 0);
    await runtime.close();
    const damaged = await engine();
    const read = damaged.logs.read.bind(damaged.logs);
    const { start } = await BatchHistory.read(storeOn(damaged), batchOf(id));
    damaged.logs.read = async function* (log, after) {
      for await (const record of read(log, after))
        yield record.sequence === start ? { ...record, bytes: record.bytes.subarray(1) } : record;
    };

    expect((await BatchHistory.read(storeOn(damaged), batchOf(id), 'outline')).runs[0]?.status).toBe('succeeded');
    expect(await removeIfDamaged(storeOn(damaged), batchOf(id))).toBe(true);
  });

  it('a reader goes back to the journal for a value that a later record refers to', async () => {
    const { interrupt, engine } = await storeWith('embedded', 4);
    const { count, reaches } = counter(30);
    const id = await interrupt(counting(count, 40), () => reaches(30));
    const store = storeOn(await engine());
    const history = await BatchHistory.read(store, batchOf(id), 'resumable');
    const [run] = history.runs;
    expect(() => run?.datum(5)).toThrow('has no datum 5');

    await history.append([
      { type: 'actor', run: 0, path: 'counting/0', kind: 'part', state: 'queued', at: 0, span: 5 },
    ]);

    expect(run?.datum(5).load()).toBe(4);
  });

  it('retention removes them with their run', async () => {
    const { worker, engine } = await storeWith('embedded', 4);
    const served = counting(counter().count, 40);
    const { runtime } = await worker([served]);
    const { id } = await runtime.run(served, 0);
    await runtime.close();
    const own = await engine();
    const { owner = '', name = '' } = (await BatchHistory.read(storeOn(own), batchOf(id))).checkpoint?.address ?? {};
    expect((await own.blobs.get(owner, name)).length).toBeGreaterThan(0);

    await sweepLater(own, { maxAgeMs: 1000 });

    await expect(own.blobs.get(owner, name)).rejects.toMatchObject({ code: 'missing' });
  });
});
