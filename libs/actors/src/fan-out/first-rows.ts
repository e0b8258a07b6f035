// A node under `deadLetter` stops if its first rows all fail for one cause, since that is most likely not the rows' fault.
import type { Failure } from '@spillway/base';
import { makeFailure, type FailurePlace } from '@spillway/failures';
import type { Plan } from './plan.ts';

const leastRows = 100;
/** One bad row fails its whole batch or partition, so a few of those tell nothing. */
const leastCalls = 5;

/** Consecutive rows that have ended alike. */
export interface EndedRows {
  readonly count: number;
  /** Set if they are dead letters. */
  readonly failure: Failure | undefined;
}

export type FirstRowsFailed = Readonly<{ type: 'firstRows.failed'; count: number; cause: Failure }>;

/**
 * `ended` starts at the input's first row. The order is the input's, and not that of ending, because failures are often quicker
 * than successes.
 */
export function judgeFirstRows(
  ended: Iterable<EndedRows>,
  rowsInCall: number,
  { hasAllRows, total }: Plan,
): FirstRowsFailed | 'passed' | 'undecided' {
  const needed = Math.max(leastRows, Math.min(leastCalls * rowsInCall, hasAllRows ? total : Infinity));
  let cause: Failure | undefined;
  let count = 0;
  for (const { failure, count: rows } of ended) {
    cause ??= failure;
    if (!failure || failure.kind !== cause?.kind || failure.code !== cause.code) return 'passed';
    if ((count += rows) >= needed) return { type: 'firstRows.failed', count, cause };
  }
  return 'undecided';
}

export function failureOfFirstRows({ count, cause }: FirstRowsFailed, place: FailurePlace): Failure {
  const why = cause.message.slice(0, 500).replace(/\.$/, '');
  const message =
    `It has stopped, since its first ${count} rows all failed for one cause: ${why}. ` +
    'Fix that and resume the run, or set minSuccess: 0 to go on regardless.';
  return makeFailure({ kind: cause.kind, code: 'FIRST_ROWS_FAILED', message, causes: [cause] }, place);
}
