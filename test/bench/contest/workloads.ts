import { items, recallOffsets, type Item } from '../handlers.ts';

/** What a system is asked to run, and the input of each. */
export interface Jobs {
  one: Item;
  flaky: Item;
  chain: Item;
  partitions: Item[];
  recommend: number;
}

export interface Case {
  readonly input: Jobs[keyof Jobs];
  readonly expected: Item | Item[];
}

export interface Workload {
  readonly name: string;
  readonly job: keyof Jobs;
  /** With 1 the figure is the median time of a run; otherwise it is runs a second. */
  readonly inFlight: number;
  readonly durable: boolean;
  /** How many times as fast as the best peer Spillway should be. */
  readonly target: number;
  /** Made before the clock starts. They outnumber the runs in flight, so that a result given to the wrong run shows. */
  readonly cases: () => Case[];
}

const raised = (row: Item, by: number) => ({ ...row, score: row.score + by });

const rowsRaisedBy = (by: number) => () => items(0, 10_000).map((input) => ({ input, expected: raised(input, by) }));

function manyRows(): Case[] {
  const input = items(0, 100_000);
  return [{ input, expected: input.map((row) => raised(row, 1)) }];
}

const users = () =>
  Array.from({ length: 500 }, (_, user) => {
    const candidates = recallOffsets.flatMap((offset) => items(user + offset, 100));
    const best = candidates.sort((a, b) => b.score - a.score).slice(0, 20);
    return { input: user, expected: best.map((row) => raised(row, 1)) };
  });

const table: [string, Workload['job'], inFlight: number, target: number, Workload['cases'], durable?: false][] = [
  ['one step, 2,000 in flight', 'one', 2000, 5, rowsRaisedBy(1)],
  ['one step, a tenth failing once', 'flaky', 2000, 5, rowsRaisedBy(1)],
  ['three steps, 64 in flight', 'chain', 64, 10, rowsRaisedBy(3)],
  ['100,000 rows in 1,000 partitions', 'partitions', 1, 2, manyRows],
  ['recommendation, 64 in flight', 'recommend', 64, 2, users],
  ['recommendation, one at a time', 'recommend', 1, 2, users],
  ['recommendation, not durable, 64 in flight', 'recommend', 64, 2, users, false],
];

export const workloads = table.map(([name, job, inFlight, target, cases, durable = true]): Workload => {
  return { name, job, inFlight, target, cases, durable };
});
