import { duration, median, timed, whole } from '../timing.ts';
import { check } from './check.ts';
import { rowsOf } from './data.ts';
import type { Door } from './doors.ts';
import { fewNodes } from './growth-pipelines.ts';
import { librarySetups } from './setups.ts';
import { allDoubled } from './work.ts';

type Measure = (door: Door, count: number) => Promise<number>;

const mostTimes = 12;
const repeats = Number(process.env.BENCH_REPEATS ?? 3);

async function runMs(door: Door, pipeline: string, input: unknown, expected: unknown): Promise<number> {
  const { ms, result } = await door.run(pipeline, input);
  check(result.value, expected);
  return ms;
}

const doubling =
  (pipeline: string): Measure =>
  (door, count) => {
    const rows = rowsOf(count, 'strings');
    return runMs(door, pipeline, rows, allDoubled(rows));
  };

const replaying: Measure = async (door, count) => {
  const rows = rowsOf(count, 'strings');
  const { id } = (await door.run('letters', rows)).result;
  const ms = await timed(() => door.heal(id));
  check((await door.result(id)).value, allDoubled(rows));
  return ms;
};

const upTo = (length: number) => Array.from({ length }, (_, n) => n);

/** The smaller counts are large enough for a run's fixed cost not to flatter the ratio. */
const dimensions: [name: string, few: number, Measure][] = [
  ['rows', 10_000, doubling('rows')],
  ['partitions', 1000, doubling('partitions')],
  ['nodes in a chain', fewNodes, (door, count) => runMs(door, `chain-${count}`, 0, count)],
  ['nodes side by side', fewNodes, (door, count) => runMs(door, `fan-${count}`, 0, upTo(count))],
  [
    'loop rounds',
    200,
    (door, count) =>
      runMs(
        door,
        'rounds',
        count,
        upTo(count + 1)
          .slice(1)
          .reverse(),
      ),
  ],
  ['letters made', 1000, (door, count) => runMs(door, 'letters', rowsOf(count, 'strings'), [])],
  ['letters replayed', 1000, replaying],
];

async function ratio(door: Door, few: number, measure: Measure): Promise<string> {
  // Warmed on the larger count, or the smaller would be timed before the compiler has settled.
  await measure(door, few * 10);
  const [small, large]: [number[], number[]] = [[], []];
  while (large.length < repeats) {
    small.push(await measure(door, few));
    large.push(await measure(door, few * 10));
  }
  const times = median(large) / median(small);
  const both = `${whole(few)} in ${duration(median(small))}, ${whole(few * 10)} in ${duration(median(large))}`;
  return `${times.toFixed(1)} times (${both}); at most ${mostTimes}: ${times <= mostTimes ? 'holds' : 'MISSED'}`;
}

export const growth = librarySetups.flatMap((setup) =>
  dimensions.map(([name, few, measure]) => ({
    name: `wide: growth in ${name} (${setup.name})`,
    measure: () => setup.use('test/bench/wide/growth-pipelines.ts', (door) => ratio(door, few, measure)),
  })),
);
