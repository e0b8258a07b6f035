import { Fields, Rows, rowsOf, toForm, type ValueRef } from '@spillway/values';
import type { ActorEntry, Finish } from './entries.ts';
import type { ActorHistory, RunHistory } from './history.ts';
import { lastName } from './paths.ts';

function numberOf({ path }: ActorHistory): number {
  return Number(lastName(path));
}

/** A loop's first rounds: how many, and how they ended together. */
export interface RoundsSoFar {
  readonly count: number;
  readonly finish: Finish;
}

/** Undefined unless a checkpoint has summed them up. */
export function roundsSoFar(loop: ActorHistory | undefined): RoundsSoFar | undefined {
  const summary = loop?.children.find(({ detail }) => detail.includesEarlierRounds);
  return summary?.finished && { count: numberOf(summary), finish: summary.finished };
}

/** The rounds that a loop has left behind in this revision, in order. */
export function pastRounds(run: RunHistory, loop: ActorHistory): ActorHistory[] {
  const rounds = loop.children.toSorted((a, b) => numberOf(a) - numberOf(b));
  const last = rounds.findLastIndex(({ revision }) => revision === run.revision);
  // A partition may be started over, and a loop in it is then back in an earlier round.
  const current = rounds.findIndex(({ hasRestarted }, at) => hasRestarted || at >= last);
  return rounds.slice(0, current);
}

/** An entry by which the last of the past rounds ends with its own state, and with the emitted rows and the losses of them all. */
export function summaryOfRounds(run: RunHistory, loop: ActorHistory): ActorEntry | undefined {
  const first = roundsSoFar(loop)?.count ?? 1;
  const rounds = pastRounds(run, loop).filter((round) => numberOf(round) >= first);
  const last = rounds.at(-1);
  if (!last) return undefined;
  const finishes = rounds.map(({ finished }) => finished as Finish);
  const outputs = finishes.map(({ value }) => (run.value(value as ValueRef) as Fields).fields);
  const emits = outputs.flatMap((fields) => fields.get('emit') ?? []);
  const emitted = Rows.concat(emits.flatMap((emit) => rowsOf(emit) ?? []));
  const value = toForm(new Fields(new Map(outputs.at(-1)).set('emit', emitted)), ({ id }) => id);
  const losses = finishes.flatMap((finish) => finish.losses ?? []);
  const { stamp, shape } = last.finished as Finish;
  return {
    type: 'actor',
    run: run.submitted?.run ?? 0,
    path: last.path,
    kind: 'round',
    state: losses.length > 0 ? 'degraded' : 'succeeded',
    at: last.updatedAt,
    includesEarlierRounds: true,
    finish: { stamp, shape, value, losses },
  };
}
