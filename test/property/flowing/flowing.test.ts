import fc from 'fast-check';
import type { ActorView, DeadLetter, RunOutcome, Runtime } from 'spillway';
import { expect, it } from 'vitest';
import { allMended } from '../behaviour.ts';
import { checkCases, runsFor, timeoutFor } from '../for-all.ts';
import { drifts, nodesIn, pattern, withoutChunk } from '../graph-spec.ts';
import {
  actorsOf,
  earlyParts,
  expectAllowed,
  isIncurable,
  openLetters,
  outcomeOf,
  outsideEarlyParts,
} from '../observe.ts';
import type { Scenario } from '../random-graphs.ts';
import { partialReplays, type PartialReplay } from '../random-replays.ts';
import { committed, countByRow, hasOverlap, overcrowded, repeated, stopsAmong } from './calls.ts';
import { chains, trees, waiting, wideChains } from './random-flows.ts';
import { conditions, VirtualCluster, type Conditions, type TimedCall } from './virtual-cluster.ts';

/** With every fault mended, each replay gets past at least one more failure that no fault caused. */
const mostReplays = 4;

/** Defines a test whose `check` gives the calls that it saw. Rows must have flowed in a good share of its cases. */
function forAllFlows<T>(
  title: string,
  runs: number,
  cases: fc.Arbitrary<T>,
  check: (given: T) => Promise<TimedCall[]>,
) {
  const numRuns = runsFor(runs);
  it(title, { timeout: timeoutFor(numRuns) }, async () => {
    const overlaps: boolean[] = [];
    await checkCases(numRuns, cases, async (given) => void overlaps.push(hasOverlap(await check(given))));
    expect(overlaps.filter(Boolean).length / numRuns, 'the share of cases that overlapped').toBeGreaterThan(0.25);
  });
}

interface Revision {
  readonly outcome: RunOutcome;
  readonly letters: DeadLetter[];
  readonly actors: ActorView[];
}

interface History {
  readonly revisions: Revision[];
  readonly calls: TimedCall[];
  /** When a worker or an actor was stopped. */
  readonly stops: number[];
}

type Picker = (revision: Revision, choose: PartialReplay['choose']) => DeadLetter[];

/** Runs the scenario, makes the `partial` replays, and then mends every fault and replays what is left. */
async function runAndHeal(
  scenario: Scenario,
  given: Conditions,
  partial: readonly PartialReplay[],
  pick: Picker = ({ letters }, choose) => choose(letters),
): Promise<History> {
  const cluster = new VirtualCluster(scenario, given);
  const [revisions, stops] = [[] as Revision[], [] as number[]];
  const note = async (client: Runtime, outcome: RunOutcome): Promise<Revision> => {
    const actors = await actorsOf(client, outcome.id);
    stops.push(...stopsAmong(actors));
    revisions.push({ outcome, actors, letters: await openLetters(client, outcome.id) });
    return revisions.at(-1) as Revision;
  };
  await cluster.play(async (client) => {
    let last = await note(client, await outcomeOf(client.run('p', scenario.input)));
    for (let round = 0; last.letters.length > 0 && round < partial.length + mostReplays; round++) {
      const { stage, choose } = partial[round] ?? { stage: allMended, choose: (all: DeadLetter[]) => all };
      cluster.mend(stage);
      const ids = pick(last, choose).map(({ id }) => id);
      last = await note(client, (await client.deadLetters.replay(ids))[0] as RunOutcome);
    }
  });
  return { revisions, calls: cluster.calls, stops: [...stops, ...cluster.stoppedAt] };
}

for (const [size, scenarios, runs] of [
  ['a few rows', trees, 60],
  ['thousands of rows', wideChains, 6],
] as const) {
  forAllFlows(
    `a run of ${size} ends and heals as the reference interpreter says, and repeats no committed call`,
    runs,
    fc.tuple(scenarios, conditions(3)),
    async ([scenario, given]) => {
      const { revisions, calls, stops } = await runAndHeal(scenario, given, []);

      const [first, last] = [revisions[0], revisions.at(-1)] as [Revision, Revision];
      expectAllowed(scenario, first.outcome, outsideEarlyParts(first.letters, first.actors));
      if (!last.letters.some(isIncurable)) expect(last.letters, 'letters left open').toEqual([]);
      // Healed rows form partitions of their own, which changes the order.
      const isPartitioned = nodesIn(scenario.graph).some(({ kind }) => kind === 'partition');
      if (last !== first && last.outcome.status === 'succeeded' && !isPartitioned)
        expectAllowed(scenario, last.outcome, last.letters, allMended);
      // Starting over on other rows is a stop that leaves no trace in the actors.
      if (!nodesIn(scenario.graph).some(drifts)) expect(repeated(calls, stops), 'calls that were repeated').toEqual([]);
      return calls;
    },
  );
}

forAllFlows(
  'a run that is not durable ends the same, with no more calls of a node at once than its concurrency',
  40,
  fc.tuple(trees, conditions(0)),
  async ([scenario, given]) => {
    const cluster = new VirtualCluster(scenario, given);

    const outcome = await cluster.play((client) => outcomeOf(client.run('p', scenario.input, { durable: false })));

    expectAllowed(scenario, outcome);
    expect(overcrowded(cluster.calls.filter(({ hasAnswered }) => hasAnswered))).toEqual([]);
    return cluster.calls;
  },
);

function nodeAt(path: string): string {
  return pattern(withoutChunk(path));
}

/** The letters of rows that their node went on without, as opposed to those of a node that failed. */
function rowLetters({ outcome, letters }: Revision): DeadLetter[] {
  const ids = new Set(
    outcome.losses.flatMap(({ kind, deadLetterIds }) => (['deadLetter', 'key'].includes(kind) ? deadLetterIds : [])),
  );
  return letters.filter(({ id }) => ids.has(id));
}

/** All that a user can see of a revision, less which of its bad rows a node that failed met first. */
function shown(revision: Revision): string {
  const { status, value, failure, losses } = revision.outcome;
  const lost: Record<string, number> = {};
  for (const { path, kind, count } of losses)
    lost[`${nodeAt(path)} ${kind}`] = (lost[`${nodeAt(path)} ${kind}`] ?? 0) + count;
  const ofRows = rowLetters(revision);
  const letters = [
    ...ofRows.map(
      ({ path, input, failures }) => `${nodeAt(path)} ${JSON.stringify(input)}, ${failures.length} failures`,
    ),
    ...new Set(
      outsideEarlyParts(revision.letters, revision.actors)
        .filter((letter) => !ofRows.includes(letter))
        .map(({ path }) => nodeAt(path)),
    ),
  ];
  const failedAt = failure && nodeAt(failure.path);
  return JSON.stringify({ status, failedAt, lost: Object.entries(lost).sort(), letters: letters.sort(), value });
}

/** A failed node's letters come first, so that the nodes after it get the input of which they have seen a part. */
function nextLetters(revision: Revision, choose: PartialReplay['choose']): DeadLetter[] {
  const ofRows = rowLetters(revision);
  const others = revision.letters.filter((letter) => !ofRows.includes(letter));
  if (others.length > 0) return others;
  // Equal rows go together, since nothing tells which of them a letter is for.
  const rowOf = ({ path, input }: DeadLetter) => `${nodeAt(path)} ${JSON.stringify(input)}`;
  const chosen = new Set(choose(ofRows).map(rowOf));
  return ofRows.filter((letter) => chosen.has(rowOf(letter)));
}

/**
 * A replay keeps the partitions that had finished before a late failure. If a call had failed by then, other than at the node that
 * failed, they may lack a row or have lost one inside, and later revisions differ from those of a run that waited.
 */
function revisionsToCompare({ revisions, calls }: History): number {
  const at = revisions.findIndex(({ actors }, index) => {
    const cancelled = actors.filter(({ state }) => state === 'cancelled');
    const isTainting = ({ node, path, succeeds, revision }: TimedCall) =>
      !succeeds &&
      revision === index + 1 &&
      (drifts(node) || cancelled.some((actor) => path.startsWith(`${actor.path}/`)));
    return earlyParts(actors).length > 0 && calls.some(isTainting);
  });
  return at < 0 ? Infinity : at + 1;
}

forAllFlows(
  'every revision is the same as when each node waits for its whole input, and no row of a batch costs more',
  40,
  fc.tuple(chains, conditions(3), partialReplays),
  async ([scenario, given, partial]) => {
    const twin = { ...scenario, graph: waiting(scenario.graph) };
    const waited = await runAndHeal(twin, { ...given, takeovers: [] }, partial, nextLetters);

    const flowed = await runAndHeal(scenario, given, partial, nextLetters);

    expect(hasOverlap(waited.calls), 'an overlap in spite of `after`').toBe(false);
    const count = revisionsToCompare(flowed);
    const [actual, expected] = [flowed, waited].map(({ revisions }) => revisions.slice(0, count).map(shown).join('\n'));
    if (actual !== expected) expect.fail(`The revisions are\n${actual}\nbut when each node waits\n${expected}`);
    const isComparable =
      count === Infinity &&
      waited.revisions.at(-1)?.outcome.status === 'succeeded' &&
      !nodesIn(scenario.graph).some(drifts);
    // A row that is put in another batch gets another idempotency key, so these are counted.
    const needed = countByRow(waited.calls.filter(({ succeeds }) => succeeds));
    const paid = [...countByRow(committed(flowed.calls, flowed.stops).filter((call) => call.given.length > 1))];
    if (isComparable)
      expect(
        paid.filter(([row, count]) => count > (needed.get(row) ?? Infinity)),
        'overpaid',
      ).toEqual([]);
    return flowed.calls;
  },
);
