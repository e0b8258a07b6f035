import assert from 'node:assert/strict';
import type { Runtime } from 'spillway';
import { item, items, type Item } from './pipelines.ts';
import { medianOf, Rig, timed, whole } from './rig.ts';

const roundMs = 1500;

/** Calls a second, with `inFlight` at a time. */
export async function rate(inFlight: number, call: (n: number) => Promise<void>, forMs = roundMs): Promise<number> {
  let count = 0;
  const until = performance.now() + forMs;
  const lane = async () => {
    while (performance.now() < until) await call(count++);
  };
  const ms = await timed(() => Promise.all(Array.from({ length: inFlight }, lane)));
  return (count / ms) * 1000;
}

const bumped = (runtime: Runtime, name: string, by: number) => async (n: number) => {
  const row = item(n);
  assert.equal(((await runtime.run(name, row)).value as Item).score, row.score + by);
};

const recommended = (runtime: Runtime, durable: boolean) => async (n: number) => {
  assert.equal(((await runtime.run('recommend', n, { durable })).value as Item[]).length, 20);
};

async function perSecond(inFlight: number, call: (n: number) => Promise<void>): Promise<string> {
  await rate(inFlight, call);
  return `${whole(await medianOf(3, () => rate(inFlight, call)))}/s`;
}

async function latency(repeats: number, call: (n: number) => Promise<void>): Promise<string> {
  let n = 0;
  const once = () => timed(() => call(n++));
  await medianOf(repeats, once);
  return `${Number((await medianOf(repeats, once)).toPrecision(3))} ms`;
}

const rows = items(0, 100_000);

const workloads: Record<string, (runtime: Runtime) => Promise<string>> = {
  'one step, 2,000 in flight': (runtime) => perSecond(2000, bumped(runtime, 'one', 1)),
  'one step, a tenth failing once': (runtime) => perSecond(2000, bumped(runtime, 'flaky', 1)),
  'three steps, 64 in flight': (runtime) => perSecond(64, bumped(runtime, 'chain', 3)),
  '100,000 rows in 1,000 partitions': (runtime) =>
    latency(3, async () => {
      const merged = (await runtime.run('partitions', rows)).value as Item[];
      assert.ok(merged.length === rows.length && merged.every((row, at) => row.score === (rows[at]?.score ?? NaN) + 1));
    }),
  'recommendation, 64 in flight': (runtime) => perSecond(64, recommended(runtime, true)),
  'recommendation, one at a time': (runtime) => latency(301, recommended(runtime, true)),
  'recommendation, not durable, 64 in flight': (runtime) => perSecond(64, recommended(runtime, false)),
};

const setups = [
  ['embedded', 'embedded', 'auto'],
  ['nats', 'nats', 'auto'],
  ['nats, remote', 'nats', 'remote'],
] as const;

export const throughput = setups.flatMap(([label, engine, placement]) =>
  Object.entries(workloads).map(([name, measure]) => ({
    name: `runs: ${name} (${label})`,
    measure: () =>
      Rig.use(engine, async (rig) => {
        if (engine === 'nats') await rig.workers(1, { placement });
        return measure(await rig.client());
      }),
  })),
);
