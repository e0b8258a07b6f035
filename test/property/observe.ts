import { isDeepStrictEqual } from 'node:util';
import { lastName } from '@spillway/history';
import { RunError, type ActorView, type DeadLetter, type RunOutcome, type RunResult, type Runtime } from 'spillway';
import { expect } from 'vitest';
import { drifts, nodesIn, pattern, withoutChunk } from './graph-spec.ts';
import type { Scenario } from './random-graphs.ts';
import { allowedOutcomes, type Expected } from './reference.ts';

/** A graph with more races than this is taken on its first so many outcomes, so a mismatch is still reported. */
const mostOutcomes = 20_000;

export async function outcomeOf(run: Promise<RunResult>): Promise<RunOutcome> {
  try {
    return await run;
  } catch (error) {
    if (!(error instanceof RunError)) throw error;
    const { runId: id, status, failure, losses } = error;
    return { id, status, failure, losses, revision: 1, value: undefined };
  }
}

export async function openLetters(runtime: Runtime, run: string): Promise<DeadLetter[]> {
  const letters: DeadLetter[] = [];
  let cursor: string | undefined;
  do {
    const page = await runtime.deadLetters.list({ run, limit: 1000, cursor });
    letters.push(...page.items);
    cursor = page.next;
  } while (cursor);
  return letters;
}

/** Mending a handler does not change the rows that a raise, a misfit or a quorum has already been given. */
export function isIncurable({ failure }: DeadLetter): boolean {
  return ['STOP', 'WRONG_TYPE', 'TOO_FEW_SUCCEEDED'].includes(String(failure.code)) || failure.kind === 'definition';
}

export async function actorsOf(runtime: Runtime, run: string): Promise<ActorView[]> {
  const flatten = (view: ActorView): ActorView[] => [view, ...view.children.flatMap(flatten)];
  return flatten(await runtime.inspect(run));
}

/** The paths of the partition nodes that run a pipeline, and were cancelled since the node before them failed. */
export function cancelledPipelines({ graph }: Scenario, actors: readonly ActorView[]): string[] {
  const names = nodesIn(graph).flatMap(({ kind, bodies, name }) => (kind === 'partition' && bodies ? name : []));
  return actors.flatMap(({ path, state }) => (state === 'cancelled' && names.includes(lastName(path)) ? path : []));
}

/** A partition's pipeline leaves its letters when it runs, which may be a revision sooner than in a sequential run. */
export function lettersDue(
  scenario: Scenario,
  letters: readonly DeadLetter[],
  actors: readonly ActorView[],
): DeadLetter[] {
  const early = cancelledPipelines(scenario, actors);
  return letters.filter(({ path }) => !early.some((node) => path.startsWith(`${node}/`)));
}

/** Requires that the rules allow the outcome. `letters` is left out for a run that is not durable. */
export function expectAllowed(
  { graph, input }: Scenario,
  outcome: RunOutcome,
  letters?: readonly DeadLetter[],
  stage = 0,
): void {
  // Past a hundred, the losses of like parts are summed under a `*`.
  const isSummed = outcome.losses.some(({ path }) => path.includes('*'));
  // The parts that were cut from a source's earlier attempt have used up their numbers.
  const isRenumbered = nodesIn(graph).some(drifts);
  const placeOf = (path: string) => (isRenumbered ? pattern(withoutChunk(path)) : withoutChunk(path));
  const pathOf = isSummed ? pattern : String;
  const shown = (
    end: Omit<Expected, 'losses' | 'status'> & {
      status: string;
      losses?: readonly { path: string; kind: string; count: number }[];
    },
  ) => {
    const losses: Record<string, number> = {};
    for (const { path, kind, count } of end.status === 'failed' ? [] : (end.losses ?? [])) {
      const key = `${pathOf(placeOf(path))} ${kind}`;
      losses[key] = (losses[key] ?? 0) + count;
    }
    const failedAt = end.failedAt && placeOf(end.failedAt);
    return { status: end.status, value: end.value, failedAt, losses, letters: end.letters?.map(placeOf).sort() };
  };
  const actual = shown({ ...outcome, failedAt: outcome.failure?.path, letters: letters?.map(({ path }) => path) });
  if (letters && outcome.status === 'failed') expect(letters, 'the letters of a failed run').not.toEqual([]);
  let [first, count] = [undefined as unknown, 0];
  for (const allowed of allowedOutcomes(graph, input, stage)) {
    const expected = { ...shown(allowed), ...(!(letters && allowed.letters) && { letters: actual.letters }) };
    if (isDeepStrictEqual(actual, expected)) return;
    first ??= expected;
    if (++count >= mostOutcomes) break;
  }
  expect.fail(
    `None of ${count} allowed outcomes is\n${JSON.stringify(actual)}\nThe first is\n${JSON.stringify(first)}\n${outcome.failure?.message ?? ''}`,
  );
}
