import { setTimeout as sleep } from 'node:timers/promises';
import { explain, pipeline, type DeadLetter, type Flow, type Ref } from 'spillway';
import { expect, vi } from 'vitest';
import { onBothEngines, runError } from '../support/harness.ts';
import { ascending, eventually, fail, fault, gate, lost, refusing, refusingRow, statesOf, upTo } from './helpers.ts';

type Rows = Ref<number[]>;
type Call = <T>(value: T) => T;

const held = { onError: 'deadLetter' } as const;
const expired = () => fault('permissionDenied', 'The key has expired.', { code: 'HTTP_401' });

const kinds: Record<string, (flow: Flow, rows: Rows, call: Call) => Ref<unknown>> = {
  map: (flow, rows, call) => flow.map('n', rows, call, { ...held, concurrency: 4 }),
  filter: (flow, rows, call) => flow.filter('n', rows, call, { ...held, concurrency: 4 }),
  flatMap: (flow, rows, call) => flow.flatMap('n', rows, (row) => call([row]), { ...held, concurrency: 4 }),
  mapBatches: (flow, rows, call) => flow.mapBatches('n', rows, call, { ...held, bisect: true, concurrency: 2 }),
  partition: (flow, rows, call) => flow.partition('n', rows, call, { ...held, size: 50, concurrency: 2 }),
  join: (flow, rows, call) => {
    const keyed = flow.map('keyed', rows, (key) => ({ key }));
    const joined = flow.join('n', keyed, (key) => call({ key }), { ...held, on: 'key', type: 'left', concurrency: 4 });
    return flow.map('keys', joined, ({ key }) => key);
  },
};

onBothEngines('A node whose first rows all fail', (it) => {
  it.for(Object.keys(kinds))('stops a %s, whose letters resume it', async (kind, { site }) => {
    let [isExpired, refused] = [true, 0];
    const taken: number[] = [];
    const call: Call = (value) => {
      const rows = [value].flat().map((row) => (row as { key?: number }).key ?? (row as number));
      if (!isExpired) return (taken.push(...rows), value);
      refused += rows.length;
      throw expired();
    };
    const p = pipeline('p', (flow, rows: Rows) => (kinds[kind] as (typeof kinds)[string])(flow, rows, call));
    const worker = await site.worker([p]);

    const { runId: id, failure } = await runError(worker.run(p, upTo(20_000)));

    expect(failure).toMatchObject({ path: 'p/n', kind: 'permissionDenied', code: 'FIRST_ROWS_FAILED' });
    expect(failure.message).toMatch(/^It has stopped, since its first \d+ rows all failed for one cause: The key has/);
    expect(refused).toBeLessThan(20_000);
    isExpired = false;
    expect(await worker.deadLetters.replay({ run: id })).toMatchObject([{ status: 'succeeded', value: upTo(20_000) }]);
    expect(new Set(taken).size).toBe(20_000);
    expect(await site.letters()).toEqual([]);
  });

  it('stops again if the cause is still there, and in a run that is not durable', async ({ site }) => {
    const p = pipeline('p', (flow, rows: Rows) => flow.map('n', rows, () => fail(expired()), held));
    const worker = await site.worker([p]);
    const { runId: id } = await runError(worker.run(p, upTo(100)));
    const stopped = { failure: { code: 'FIRST_ROWS_FAILED' } };

    expect(await worker.deadLetters.replay({ run: id })).toMatchObject([stopped]);
    expect(await runError(worker.run(p, upTo(100), { durable: false }))).toMatchObject(stopped);
  });

  it.for(['map', 'partition'])('judges a %s by the rows that it tries again', async (kind, { site }) => {
    let isExpired = true;
    const [entered, release] = [gate(), gate()];
    // The first row fails last, so that all the others have letters when the node stops.
    const call = async (row: number) => {
      if (row === 1) await release.opened;
      if (row === 381) entered.open();
      return isExpired ? fail(expired()) : sleep(1, row);
    };
    const p = pipeline('p', (flow, rows: Rows) =>
      kind === 'map'
        ? flow.map('n', rows, call, held)
        : flow.partition('n', rows, (part) => call(part[0] as number).then(() => part), { ...held, size: 20 }),
    );
    const worker = await site.worker([p]);
    const id = await worker.submit(p, upTo(400));
    await entered.opened;
    await eventually(async () =>
      expect((await site.letters()).length).toBeGreaterThanOrEqual(kind === 'map' ? 399 : 19),
    );
    release.open();
    await runError(worker.result(id));
    const letters = await site.letters();
    const firstOf = ({ input }: { input: unknown }) => [input].flat()[0] as number;
    const last = letters.find((letter) => firstOf(letter) === 381) as DeadLetter;

    expect(await worker.deadLetters.replay(last.id)).toMatchObject([{ failure: { code: 'FIRST_ROWS_FAILED' } }]);
    await worker.deadLetters.discard(letters.filter((letter) => firstOf(letter) <= 200).map((letter) => letter.id));
    await worker.resume(id);
    expect((await runError(worker.result(id))).failure.code).toBe('FIRST_ROWS_FAILED');
    isExpired = false;
    await worker.resume(id);
    expect(await worker.result(id)).toMatchObject({ status: 'degraded', value: upTo(400).slice(200) });
  });

  it('waits for the node before it to end, and keeps its letters', async ({ site }) => {
    const rest = gate();
    let isExpired = true;
    const p = pipeline('p', (flow, input: Ref<null>) => {
      const rows = flow.source('rows', input, async function* () {
        yield* upTo(2000);
        await rest.opened;
        yield 2001;
      });
      return flow.map('n', rows, (row) => (isExpired ? fail(expired()) : row), held);
    });
    const worker = await site.worker([p]);
    const id = await worker.submit(p, null);
    await eventually(async () => expect((await statesOf(worker, id))['p/n']).toBe('failing'));
    rest.open();

    expect((await runError(worker.result(id))).failure.code).toBe('FIRST_ROWS_FAILED');
    isExpired = false;
    expect(await worker.deadLetters.replay({ run: id })).toMatchObject([{ status: 'succeeded', value: upTo(2001) }]);
  });

  const goesOn: Record<string, [rows: number, minSuccess: 0 | undefined, failure: (row: number) => Error | false]> = {
    'with minSuccess: 0': [200, 0, expired],
    'with under 100 rows': [99, undefined, expired],
    'if one of them succeeds': [300, undefined, (row) => row !== 100 && expired()],
    'if their causes differ': [200, undefined, (row) => (row === 50 ? fault('notFound') : expired())],
  };
  it.for(Object.keys(goesOn))('goes on %s', async (name, { site }) => {
    const [count, minSuccess, failureOf] = goesOn[name] as (typeof goesOn)[string];
    const call = async (row: number) => (failureOf(row) ? fail(failureOf(row)) : sleep(100, row));
    const p = pipeline('p', (flow, rows: Rows) => flow.map('n', rows, call, { ...held, minSuccess }));

    expect((await site.run(p, upTo(count))).status).toBe('degraded');
  });

  it('goes on if a bad row has cost only its first batch', async ({ site }) => {
    const p = pipeline('p', (flow, rows: Rows) => flow.mapBatches('n', rows, refusing(7), held));

    expect(lost(await site.run(p, upTo(1000)))).toEqual(['p/n deadLetter 100']);
  });

  it('goes on inside a capture, which would keep no letters of it', async ({ site }) => {
    const call = (row: number) => (row <= 100 ? fail(expired()) : row);
    const p = pipeline('p', (flow, rows: Rows) => flow.capture('c', (inner) => inner.map('n', rows, call, held)).value);

    const result = await site.run(p, upTo(300));

    expect([result.value, lost(result)]).toEqual([upTo(300).slice(100), ['p/c/n deadLetter 100']]);
    expect((await explain(p)).nodes.filter((node) => node.stopsEarly)).toEqual([]);
  });

  it('is marked by explain', async () => {
    const p = pipeline('p', (flow, rows: Rows) => flow.map('n', rows, (row) => row, held));

    expect((await explain(p)).nodes).toMatchObject([{ fails: { status: 'degraded' }, stopsEarly: true }]);
  });
});

onBothEngines('bisect', (it) => {
  const withStatus = (status: number) => Object.assign(new Error('no'), { status });
  it.for([
    ['a refused key', withStatus(401), 1],
    ['a busy service', withStatus(429), 1],
    ['a service that is down', withStatus(503), 1],
    ['a lost connection', Object.assign(new Error('no'), { code: 'ECONNRESET' }), 1],
    ['no connection in time', Object.assign(new Error('no'), { code: 'ETIMEDOUT' }), 1],
    ['a refused request', withStatus(400), 7],
    ['a service that chokes', withStatus(500), 7],
    ['a mistake of the handler', new TypeError('no'), 7],
  ] as const)('splits a batch only if a row can be the cause: %s', async ([, error, calls], { site }) => {
    const call = vi.fn((batch: number[]) => (batch.includes(1) ? fail(error) : batch));
    const p = pipeline('p', (flow, rows: Rows) => flow.mapBatches('n', rows, call, { ...held, bisect: true }));

    await site.run(p, upTo(8));

    expect(call).toHaveBeenCalledTimes(calls);
  });
});

onBothEngines('minSuccess in rows', (it) => {
  it.for([
    [8, 'degraded'],
    ['80%', 'degraded'],
    [9, 'failed'],
    ['81%', 'failed'],
  ] as const)('with 8 of 10 rows done, %s leaves the run %s', async ([minSuccess, status], { site }) => {
    const p = pipeline('p', (flow, rows: Rows) =>
      flow.map('n', rows, refusingRow(2, 5), { onError: 'ignore', minSuccess }),
    );

    expect(await site.run(p, upTo(10)).catch((error: unknown) => error)).toMatchObject({ status });
  });

  it('tries the rows that it had ignored again when it is resumed, and no others', async ({ site }) => {
    let bad = [2, 3, 4];
    const call = vi.fn((row: number) => refusingRow(...bad)(row));
    const p = pipeline('p', (flow, rows: Rows) => flow.map('n', rows, call, { onError: 'ignore', minSuccess: 4 }));
    const worker = await site.worker([p]);
    const { runId: id } = await runError(worker.run(p, upTo(5)));

    bad = [3, 4];
    await worker.resume(id);
    expect((await runError(worker.result(id))).failure.message).toMatch(/^3 of 5 rows succeeded/);
    bad = [3];
    await worker.resume(id);

    const result = await worker.result(id);
    expect([result.value, lost(result)]).toEqual([[1, 2, null, 4, 5], ['p/n ignored 1']]);
    expect(ascending(call.mock.calls.map(([row]) => row))).toEqual([1, 2, 2, 3, 3, 3, 4, 4, 4, 5]);
    expect(await site.letters()).toEqual([]);
  });

  it('counts a row that is filtered out as done, and heals by its letters', async ({ site }) => {
    let bad = [3, 4];
    const keep = vi.fn((row: number) => refusingRow(...bad)(row) > 3);
    const p = pipeline('p', (flow, rows: Rows) => flow.filter('n', rows, keep, { ...held, minSuccess: '80%' }));
    const worker = await site.worker([p]);

    const { runId: id, failure } = await runError(worker.run(p, upTo(5)));

    expect(failure).toMatchObject({ code: 'TOO_FEW_SUCCEEDED', kind: 'invalidData' });
    expect(failure.message).toMatch(/^3 of 5 rows succeeded, and minSuccess asks for 4\./);
    bad = [3];
    expect(await worker.deadLetters.replay({ run: id })).toMatchObject([{ status: 'degraded', value: [4, 5] }]);
    expect(ascending(keep.mock.calls.map(([row]) => row))).toEqual([1, 2, 3, 3, 4, 4, 5]);
  });
});
