import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { bundle } from '../bundle.ts';
import { Rig, type EngineName } from '../rig.ts';
import { clocked } from '../timing.ts';
import { callMs } from './fairness-pipelines.ts';

/** Three runs of partitions fill the default 512 slots. Three maps have 48 chunks at work, so their worker has fewer. */
const loads = [
  { pipeline: 'partitions', rows: 20_000, concurrency: 512 },
  { pipeline: 'maps', rows: 20_000, concurrency: 32 },
] as const;

const tries = 5;

function smallAmongWide(engine: EngineName, { pipeline, rows, concurrency }: (typeof loads)[number]): Promise<string> {
  return Rig.use(engine, async (rig) => {
    const asWorker = { modules: [bundle('test/bench/core/fairness-pipelines.ts')], concurrency, drainMs: 0 };
    if (engine === 'nats') await rig.workers(1, asWorker);
    const runtime = await rig.client(asWorker);
    const input = Array.from({ length: rows }, (_, row) => row);
    const ids = await Promise.all([1, 2, 3].map(() => runtime.submit(pipeline, input)));
    await sleep(4 * callMs);
    const slowest = { durable: 0, online: 0 };
    for (let at = 0; at < tries; at++) {
      for (const kind of ['durable', 'online'] as const) {
        await sleep((callMs * (at + 0.5)) / tries);
        const { result, ms } = await clocked(() => runtime.run('small', 0, { durable: kind === 'durable' }));
        assert.equal(result.value, 3);
        slowest[kind] = Math.max(slowest[kind], ms / callMs);
      }
    }
    for (const id of ids) assert.equal(await runtime.cancel(id), 'cancelled', 'A wide run ended too soon.');
    const { durable, online } = slowest;
    return `durable ${durable.toFixed(2)}, online ${online.toFixed(2)} of their calls, the slowest of ${tries} (wanted: within 2)`;
  });
}

export const fairness = (['embedded', 'nats'] as const).flatMap((engine) =>
  loads.map((load) => ({
    name: `core: a run of three steps, while three wide runs of ${load.pipeline} fill a worker (${engine})`,
    measure: () => smallAmongWide(engine, load),
  })),
);
