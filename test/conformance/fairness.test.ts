import { pipeline, type Ref, type Runtime, type RuntimeOptions } from 'spillway';
import { openTestRuntime } from 'spillway/testing';
import { expect, test } from 'vitest';
import { onBothEngines, type Site } from '../support/harness.ts';
import { ascending, eventually, gate, same, upTo } from './helpers.ts';

const slots = 6;
const rowCount = 200;

/** Calls that end only when the test ends their round. */
class Calls {
  readonly made: number[] = [];
  inFlight = 0;
  most = 0;
  private round = gate();

  readonly make = async <T>(given: T): Promise<T> => {
    this.made.push([given].flat()[0] as number);
    this.most = Math.max(this.most, ++this.inFlight);
    await this.round.opened;
    this.inFlight--;
    return given;
  };

  endRound(): void {
    const { round } = this;
    this.round = gate();
    round.open();
  }

  endAll(): void {
    this.round.open();
  }
}

const limited = { rateLimit: { key: 'ample', perSecond: 1_000_000 } };
const guarded = { breaker: { key: 'sound', failures: 5, resetMs: 1000 } };

/** Each has one call in flight for each slot that it holds. */
const shapes = {
  partitions: (calls: Calls, options = {}) =>
    pipeline('wide', (flow, rows: Ref<number[]>) => flow.partition('w', rows, calls.make, { size: 1, ...options })),
  maps: (calls: Calls, options = {}) =>
    pipeline('wide', (flow, rows: Ref<number[]>) =>
      flow.map('w', rows, calls.make, { concurrency: 4, chunkSize: 50, ...options }),
    ),
  'partitions under a rate limit': (calls: Calls) => shapes.partitions(calls, limited),
  'maps behind a breaker': (calls: Calls) => shapes.maps(calls, guarded),
};

/** Its pool only lets the test see that its task waits. */
const smallOf = (handler: (n: number) => number | Promise<number>) =>
  pipeline('small', (flow, n: Ref<number>) => flow.step('s', n, handler, { pool: 'small' }));

const rowsOf = (run: number) => upTo(rowCount).map((row) => (run - 1) * rowCount + row);

async function waitsIn(runtime: Runtime, pool: string, waiting: number): Promise<void> {
  await eventually(async () =>
    expect((await runtime.overview()).pools).toContainEqual(expect.objectContaining({ pool, waiting })),
  );
}

async function answersAfterOneCall(site: Site, shape: keyof typeof shapes, options: RuntimeOptions): Promise<void> {
  const calls = new Calls();
  const small = smallOf((n) => ((calls.most = Math.max(calls.most, calls.inFlight + 1)), n));
  const worker = await site.worker([shapes[shape](calls), small], {
    concurrency: slots,
    pools: ['default', 'small'],
    ...options,
  });
  const [client, caller] = [await site.client(), await site.onlineCaller(worker)];
  const ids: string[] = [];
  for (const run of upTo(3)) ids.push(await client.submit('wide', rowsOf(run)));
  await eventually(() => expect(calls.inFlight).toBe(slots));
  for (const id of ids) await eventually(async () => expect((await client.inspect(id)).status).toBe('running'));

  const answers = Promise.all([
    client.run('small', 1),
    caller.run('small', 2, { durable: false }),
    worker.run('small', 3, { durable: false }),
  ]);
  answers.catch(() => undefined);
  await waitsIn(client, 'small', 3);
  calls.endRound();

  expect((await answers).map(({ value }) => value)).toEqual([1, 2, 3]);
  expect(calls.made.length).toBeLessThanOrEqual(2 * slots);
  calls.endAll();
  for (const [run, id] of ids.entries()) expect((await client.result(id)).value).toEqual(rowsOf(run + 1));
  expect(ascending(calls.made)).toEqual(upTo(3 * rowCount));
  expect(calls.most).toBe(slots);
}

onBothEngines('A worker that three wide runs fill', (it) => {
  it.for(Object.keys(shapes) as (keyof typeof shapes)[])(
    'answers small runs, durable and online, after one call of the wide %s, and repeats none',
    (shape, { site }) => answersAfterOneCall(site, shape, { placement: 'auto' }),
  );

  it.for(['partitions', 'maps'] as const)('does so too when %s come to it by messages', (shape, { site }) =>
    answersAfterOneCall(site, shape, { placement: 'remote' }),
  );
});

onBothEngines('A worker that online runs flood', (it) => {
  it('takes a durable run, and gives it the next slot', async ({ site }) => {
    const calls = new Calls();
    const online = pipeline('online', (flow, n: Ref<number>) => flow.step('o', n, calls.make));
    const options = { concurrency: 8, pools: ['default', 'small'], placement: 'auto' } as const;
    const worker = await site.worker([online, smallOf(same)], options);
    const flood = Promise.all(upTo(200).map((n) => worker.run(online, n, { durable: false })));
    flood.catch(() => undefined);
    await eventually(() => expect(calls.inFlight).toBe(8));

    const id = await worker.submit('small', 1);
    await waitsIn(worker, 'small', 1);
    calls.endRound();

    expect((await worker.result(id)).value).toBe(1);
    expect(calls.made.length).toBeLessThanOrEqual(16);
    calls.endAll();
    await flood;
  });
});

test('a small run waits for the wide runs once, not before each of its steps', async ({ onTestFinished }) => {
  const wide = pipeline('wide', (flow, rows: Ref<number[]>) => flow.partition('w', rows, same, { size: 1 }));
  const small = pipeline('small', (flow, n: Ref<number>) =>
    flow.step('c', flow.step('b', flow.step('a', n, same), same), same),
  );
  const runtime = await openTestRuntime({ pipelines: [wide, small], concurrency: slots, now: 0 });
  onTestFinished(() => runtime.close());
  for (const run of upTo(3)) await runtime.submit(wide, rowsOf(run), { faults: [{ path: 'w', slowMs: 1000 }] });
  await runtime.advance(1500);

  expect((await runtime.run(small, 1)).value).toBe(1);
  expect(runtime.now()).toBe(2000);
});
