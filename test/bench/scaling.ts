import assert from 'node:assert/strict';
import type { Runtime } from 'spillway';
import { medianOf, Rig, timed, whole } from './rig.ts';

const shapes = {
  wide: async (runtime: Runtime, work: string, numbers: number[]) => (await runtime.run(`wide-${work}`, numbers)).value,
  small: (runtime: Runtime, work: string, numbers: number[]) =>
    Promise.all(numbers.map(async (n) => (await runtime.run(`small-${work}`, n)).value)),
};

/** Waiting handlers take 100 ms, on workers with 16 slots. Computing ones run on workers with default settings. */
const cases = [
  { work: 'waiting', workers: 8, calls: 2560, options: { concurrency: 16 } },
  { work: 'computing', workers: 2, calls: 400, options: {} },
];

export const scaling = cases.flatMap(({ work, workers, calls, options }) =>
  Object.entries(shapes).map(([shape, run]) => ({
    name: `scaling: ${workers} workers against 1, ${work}, ${shape === 'wide' ? 'one wide run' : 'many small runs'}`,
    async measure() {
      const numbers = Array.from({ length: calls }, (_, n) => n);
      const msWith = (count: number) =>
        Rig.use('nats', async (rig) => {
          await rig.workers(count, options);
          const runtime = await rig.client();
          await run(runtime, work, numbers.slice(0, (calls / 10 / workers) * count));
          return medianOf(count > 1 ? 3 : 1, () =>
            timed(async () => assert.deepEqual(await run(runtime, work, numbers), numbers)),
          );
        });
      const [one, many] = [await msWith(1), await msWith(workers)];
      return `${(one / many).toFixed(2)} times (${whole(one)} ms, ${whole(many)} ms)`;
    },
  })),
);
