import { contest, shown, spillway } from './contest/contest.ts';
import { workloads } from './contest/workloads.ts';

export { rate } from './timing.ts';

/** Spillway's side of the side-by-side, alone, and in its other setups too. */
export const throughput = ['embedded', 'nats', 'nats, library', 'nats, synced', 'nats, remote'].flatMap((setup) =>
  workloads.map((workload) => ({
    name: `runs: ${workload.name} (${setup})`,
    async measure() {
      const [result] = await contest(workload, [spillway(setup)], 3);
      return shown(workload, result?.figure ?? NaN);
    },
  })),
);
