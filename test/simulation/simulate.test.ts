import { expect, it } from 'vitest';
import { scenarios } from './scenarios.ts';
import { parseSeeds } from './seeds.ts';
import { faultlessOutcome, simulate } from './simulate.ts';

it(
  'gives the same trace for the same seed, whatever ran before it, and another for another',
  { timeout: 120_000 },
  async () => {
    const seeds = Array.from({ length: 20 }, (_, at) => at + 1);
    const traces = new Map<number, string[]>();
    for (const seed of seeds) traces.set(seed, (await simulate(seed)).trace.lines());
    for (const seed of seeds.reverse()) expect((await simulate(seed)).trace.lines()).toEqual(traces.get(seed));
    expect(new Set([...traces.values()].map(String)).size).toBe(20);
  },
);

it('compares faulty runs with outcomes that the rules give', async () => {
  const found = new Set<string>();
  for (const scenario of scenarios) {
    const { end, revision, letters, children } = await faultlessOutcome(scenario);
    const counts = `revision ${revision}, ${letters.length} letters, ${children.length} children`;
    found.add(`${scenario.pipeline} ${scenario.letters}: ${end.split(' ')[0]}, ${counts}`);
  }
  expect([...found]).toEqual([
    'steps leave: succeeded, revision 1, 0 letters, 0 children',
    'brief leave: succeeded, revision 1, 0 letters, 0 children',
    'slow leave: succeeded, revision 1, 0 letters, 0 children',
    'sleeper leave: succeeded, revision 1, 0 letters, 0 children',
    'timein leave: degraded, revision 1, 0 letters, 0 children',
    'loop leave: succeeded, revision 1, 0 letters, 0 children',
    'parent leave: succeeded, revision 1, 0 letters, 1 children',
    'sleeper replay: succeeded, revision 2, 0 letters, 0 children',
    'sleeper replayFromTwoPlaces: succeeded, revision 2, 0 letters, 0 children',
    'stuck leave: cancelled, revision 1, 0 letters, 0 children',
    'failing leave: failed, revision 1, 1 letters, 0 children',
    'failing discard: failed, revision 1, 0 letters, 0 children',
    'failing replay: succeeded, revision 2, 0 letters, 0 children',
    'failing replayFromTwoPlaces: succeeded, revision 2, 0 letters, 0 children',
    'partitions leave: degraded, revision 1, 1 letters, 0 children',
    'partitions replay: succeeded, revision 2, 0 letters, 0 children',
    'rows leave: degraded, revision 1, 2 letters, 0 children',
    'rows discard: degraded, revision 1, 0 letters, 0 children',
    'rows replayFromTwoPlaces: succeeded, revision 2, 0 letters, 0 children',
    'rows replayOneByOne: succeeded, revision 3, 0 letters, 0 children',
    'flowing leave: failed, revision 1, 1 letters, 0 children',
    'flowing replay: succeeded, revision 2, 0 letters, 0 children',
    'passages leave: degraded, revision 1, 2 letters, 0 children',
    'passages replay: succeeded, revision 2, 0 letters, 0 children',
    'passages replayOneByOne: succeeded, revision 3, 0 letters, 0 children',
    'limited leave: succeeded, revision 1, 0 letters, 0 children',
    'large leave: degraded, revision 1, 1 letters, 0 children',
    'large replay: succeeded, revision 2, 0 letters, 0 children',
    'union discard: degraded, revision 1, 0 letters, 0 children',
    'union replay: succeeded, revision 2, 0 letters, 0 children',
  ]);
});

it('parks runs that wait for a long retry', async () => {
  const { violations, trace } = await simulate(1, { focus: { fault: 'crash', pipeline: 'sleeper' } });
  expect(violations).toEqual([]);
  expect(trace.lines().join('\n')).toMatch(/ in runs .*"parked"[^]* late, attempt 2/);
});

it.each(['', 'all', '9-1', '1..5'])('refuses the seeds %j, rather than pass with none', (text) => {
  expect(() => parseSeeds(text)).toThrow('Give one seed');
});
