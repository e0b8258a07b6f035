import { expect, it } from 'vitest';
import { failuresAmong, parseSeeds } from './seeds.ts';
import { simulate } from './simulate.ts';

const { first, last } = parseSeeds(process.env.SEEDS ?? '1-300');
const seedsPerTest = 100;
const groups = Array.from({ length: Math.ceil((last - first + 1) / seedsPerTest) }, (_, at) => [
  first + at * seedsPerTest,
  Math.min(last, first + (at + 1) * seedsPerTest - 1),
]) as [number, number][];

it.each(groups)('keeps every promise under the faults of seeds %i to %i', { timeout: 120_000 }, async (from, to) => {
  if (first === last) process.stdout.write(`${(await simulate(first)).trace.lines().join('\n')}\n`);
  const failures: string[] = [];
  for await (const failure of failuresAmong(from, to)) failures.push(failure);
  if (failures.length > 0) expect.fail(failures.join('\n\n'));
});

// Rare cases that the seeds above do not reach. A change to the order of calls may move a seed off its case.
it.each([
  ["a row's retry is resumed after the clock was set back", 6204],
  ['the list of pipelines is damaged while no worker answers', 9379],
  ["a delayed run's submitter dies before it stores a wake, and its listing is damaged", 4763],
])('keeps every promise when %s', async (_, seed) => {
  expect((await simulate(seed)).violations).toEqual([]);
});
