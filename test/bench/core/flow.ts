import assert from 'node:assert/strict';
import type { Runtime } from 'spillway';
import { bundle } from '../bundle.ts';
import { Rig, type EngineName } from '../rig.ts';
import { clocked, duration, whole } from '../timing.ts';

interface Load {
  readonly rows: number;
  readonly callMs: number;
  /** Without it, the maps have the default. */
  readonly concurrency?: number;
}

const loads: readonly Load[] = [
  { rows: 300, callMs: 100, concurrency: 10 },
  { rows: 200, callMs: 500, concurrency: 10 },
  { rows: 2000, callMs: 100 },
  { rows: 20_000, callMs: 10 },
];

/** Calls `measure` with a runtime whose one worker has run something already. */
function onWorker(engine: EngineName, measure: (runtime: Runtime) => Promise<string>): Promise<string> {
  return Rig.use(engine, async (rig) => {
    const asWorker = { modules: [bundle('test/bench/core/flow-pipelines.ts')] };
    if (engine === 'nats') await rig.workers(1, asWorker);
    const runtime = await rig.client(asWorker);
    await run(runtime, 'four', { rows: 100, callMs: 0 });
    return measure(runtime);
  });
}

function numbers(count: number, first = 0): number[] {
  return Array.from({ length: count }, (_, at) => first + at);
}

async function run(runtime: Runtime, pipeline: string, { rows, ...params }: Load): Promise<number[]> {
  return (await runtime.run(pipeline, numbers(rows), { params })).value as number[];
}

async function fourAgainstOne(runtime: Runtime, load: Load): Promise<string> {
  const suffix = load.concurrency ? '-bounded' : '';
  const one = await clocked(() => run(runtime, `one${suffix}`, load));
  const four = await clocked(() => run(runtime, `four${suffix}`, load));
  assert.deepEqual([one.result, four.result], [numbers(load.rows, 1), numbers(load.rows, 4)]);
  return `${(four.ms / one.ms).toFixed(2)} times as long (wanted: at most 1.25); ${duration(four.ms)} against ${duration(one.ms)}`;
}

async function firstRow(runtime: Runtime): Promise<string> {
  const load = { rows: 50_000, callMs: 20 };
  const began = Date.now();
  const dates = await run(runtime, 'stamped', load);
  assert.equal(dates.length, load.rows);
  const firstMs = dates.reduce((first, date) => Math.min(first, date)) - began;
  return `after ${duration(firstMs)} (wanted: within 2,000 ms), of ${duration(Date.now() - began)} in all`;
}

async function peakCalls(runtime: Runtime): Promise<string> {
  const counts = await run(runtime, 'partitioned', { rows: 300, callMs: 50 });
  assert.equal(counts.length, 300);
  return `${Math.max(...counts)} calls at once (wanted: 6)`;
}

export const flow = (['embedded', 'nats'] as const).flatMap((engine) => [
  ...loads.map((load) => ({
    name: `core: four maps against one, ${whole(load.rows)} rows of ${load.callMs} ms, concurrency ${load.concurrency ?? 'unset'} (${engine})`,
    measure: () => onWorker(engine, (runtime) => fourAgainstOne(runtime, load)),
  })),
  { name: `core: first row through three maps, of 50,000 (${engine})`, measure: () => onWorker(engine, firstRow) },
  { name: `core: concurrency 6 inside 12 partitions (${engine})`, measure: () => onWorker(engine, peakCalls) },
]);
