import fc from 'fast-check';
import type { ActorView, DeadLetter, RunOutcome, Runtime } from 'spillway';
import { expect, it } from 'vitest';
import { allMended } from '../behaviour.ts';
import { checkCases, runsFor, timeoutFor } from '../for-all.ts';
import { drifts, nodesIn, pattern, withoutChunk } from '../graph-spec.ts';
import {
  actorsOf,
  cancelledPipelines,
  expectAllowed,
  isIncurable,
  lettersDue,
  openLetters,
  outcomeOf,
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
  /** Those that a sequential run has by now. */
  readonly due: DeadLetter[];
  readonly actors: ActorView[];
}

interface History {
  readonly revisions: Revision[];
  readonly calls: TimedCall[];
  /** When a worker or an actor was stopped. */
  readonly stops: number[];
}

/** What a replay takes, and the nodes whose faults are not mended for it. */
type Replayer = (last: Revision, choose: PartialReplay['choose']) => { letters: DeadLetter[]; unmended?: string[] };

/** Runs the scenario, makes the `partial` replays, and then mends every fault and replays what is left. */
async function runAndHeal(
  scenario: Scenario,
  given: Conditions,
  partial: readonly PartialReplay[],
  replayer: Replayer = ({ letters }, choose) => ({ letters: choose(letters) }),
): Promise<History> {
  const cluster = new VirtualCluster(scenario, given);
  const [revisions, stops] = [[] as Revision[], [] as number[]];
  const note = async (client: Runtime, outcome: RunOutcome): Promise<Revision> => {
    const actors = await actorsOf(client, outcome.id);
    stops.push(...stopsAmong(actors));
    const letters = await openLetters(client, outcome.id);
    revisions.push({ outcome, actors, letters, due: lettersDue(scenario, letters, actors) });
    return revisions.at(-1) as Revision;
  };
  await cluster.play(async (client) => {
    let last = await note(client, await outcomeOf(client.run('p', scenario.input)));
    for (let round = 0; last.letters.length > 0 && round < partial.length + mostReplays; round++) {
      const { stage, choose } = partial[round] ?? { stage: allMended, choose: (all: DeadLetter[]) => all };
      const { letters, unmended } = replayer(last, choose);
      cluster.mend(stage, unmended);
      const ids = letters.map(({ id }) => id);
      last = await note(client, (await client.deadLetters.replay(ids))[0] as RunOutcome);
    }
  });
  return { revisions, calls: cluster.calls, stops: [...stops, ...cluster.stoppedAt] };
}

for (const [size, scenarios, runs] of [
  ['a few rows', trees, 60],
  ['thousands of rows', wideChains, 12],
] as const) {
  forAllFlows(
    `a run of ${size} ends and heals as the reference interpreter says, and repeats no committed call`,
    runs,
    fc.tuple(scenarios, conditions(3)),
    async ([scenario, given]) => {
      const { revisions, calls, stops } = await runAndHeal(scenario, given, []);

      const [first, last] = [revisions[0], revisions.at(-1)] as [Revision, Revision];
      expectAllowed(scenario, first.outcome, first.due);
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
    ...new Set(revision.due.filter((letter) => !ofRows.includes(letter)).map(({ path }) => nodeAt(path))),
  ];
  const failedAt = failure && nodeAt(failure.path);
  return JSON.stringify({ status, failedAt, lost: Object.entries(lost).sort(), letters: letters.sort(), value });
}

/** The letters of the nodes that failed, and with them some of those of rows. */
function nextLetters(revision: Revision, choose: PartialReplay['choose']): DeadLetter[] {
  const ofRows = rowLetters(revision);
  const others = revision.due.filter((letter) => !ofRows.includes(letter));
  // Equal rows go together, since nothing tells which of them a letter is for.
  const rowOf = ({ path, input }: DeadLetter) => `${nodeAt(path)} ${JSON.stringify(input)}`;
  const chosen = new Set(ofRows.length > 0 ? choose(ofRows).map(rowOf) : []);
  return [...others, ...ofRows.filter((letter) => chosen.has(rowOf(letter)))];
}

/**
 * What a partition's pipeline does is final when it runs, since its steps may have side effects. It may run before a late failure
 * or after the replay, so for the two to be alike, its faults are mended only once its node has had its whole input.
 */
function inStep(scenario: Scenario): Replayer {
  return (last, choose) => ({
    letters: nextLetters(last, choose),
    unmended: cancelledPipelines(scenario, last.actors),
  });
}

forAllFlows(
  'every revision is the same as when each node waits for its whole input, and no row of a batch costs more',
  40,
  fc.tuple(chains, conditions(3), partialReplays),
  async ([scenario, given, partial]) => {
    const twin = { ...scenario, graph: waiting(scenario.graph) };
    const waited = await runAndHeal(twin, { ...given, takeovers: [] }, partial, inStep(scenario));

    const flowed = await runAndHeal(scenario, given, partial, inStep(scenario));

    expect(hasOverlap(waited.calls), 'an overlap in spite of `after`').toBe(false);
    const [actual, expected] = [flowed, waited].map(({ revisions }) => revisions.map(shown).join('\n'));
    if (actual !== expected) expect.fail(`The revisions are\n${actual}\nbut when each node waits\n${expected}`);
    const isComparable =
      waited.revisions.at(-1)?.outcome.status === 'succeeded' && !nodesIn(scenario.graph).some(drifts);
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
