import { lastName, type ActorDetail, type ActorHistory, type Stamp } from '@spillway/history';
import { rowsOf, type Rows, type Value } from '@spillway/values';
import type { RunJournal } from '../journal/run-journal.ts';
import { Plan } from './plan.ts';

/**
 * A plan with the units that earlier workers and revisions left. Those whose other inputs were not `basis` are retired.
 * Up to the revision in which a node first has its whole input, no row of it has been healed, and the plan keeps their order.
 */
export function firstPlan(
  past: ActorHistory | undefined,
  journal: RunJournal,
  basis: Stamp | undefined,
  retire: (number: number) => void,
): Plan {
  const earlier = new Map<number, Rows>();
  let nextNumber = 0;
  for (const { path, detail } of past?.children ?? []) {
    const number = Number(lastName(path));
    nextNumber = Math.max(nextNumber, number + 1);
    if (!detail.span) continue;
    if (detail.basis !== basis) retire(number);
    else earlier.set(number, rowsOf(journal.valueOf(detail.span) as Value) as Rows);
  }
  return new Plan(earlier, nextNumber, earlier.size === 0 || firstWholeIn(past, journal.revision) === journal.revision);
}

/** What a fan-out records when it has its whole input. */
export function wholeInputDetail(past: ActorHistory | undefined, revision: number, rowsIn: number): ActorDetail {
  const wholeIn = firstWholeIn(past, revision);
  return wholeIn > 1 ? { rowsIn, wholeIn } : { rowsIn };
}

function firstWholeIn(past: ActorHistory | undefined, revision: number): number {
  return past?.detail.rowsIn === undefined ? revision : (past.detail.wholeIn ?? 1);
}
