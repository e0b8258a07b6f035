// A node under `deadLetter` stops if its first rows all fail for one cause, since that is most likely not the rows' fault.
import type { Failure } from '@spillway/base';
import { makeFailure, type FailurePlace } from '@spillway/failures';
import type { Cursor, Plan } from './plan.ts';

const leastRows = 100;
/** One bad row fails its whole batch or partition, so a few of those tell nothing. */
const leastCalls = 5;

/** Consecutive rows that have ended alike. */
export interface EndedRows {
  readonly count: number;
  /** Set if they are dead letters. */
  readonly failure: Failure | undefined;
  /** Whether they ended in an earlier revision. */
  readonly isEarlier: boolean;
}

export type FirstRowsFailed = Readonly<{ type: 'firstRows.failed'; count: number; cause: Failure }>;

/** Judges the rows of one plan. It takes them in the input's order, and not that of ending, because failures are often quicker. */
export class FirstRows {
  /** How far it has had the rows. */
  readonly cursor: Cursor = { stretch: 0, rows: 0 };
  hasPassed = false;
  private count = 0;
  /** Of the rows that this revision has tried. The other letters were discarded or not replayed, and tell nothing of today. */
  private tried = 0;
  private cause: Failure | undefined;

  constructor(private readonly plan: Plan) {}

  /** `ended` are the next rows. */
  judge(ended: Iterable<EndedRows>, rowsInCall: number): FirstRowsFailed | undefined {
    for (const rows of ended) {
      if ((this.hasPassed = !this.add(rows))) return undefined;
      if (this.tried >= this.needed(rowsInCall)) break;
    }
    const { count, tried, cause, plan } = this;
    const hasNoOtherRows = plan.hasAllRows && count === plan.total;
    if (!cause || (hasNoOtherRows ? count : tried) < this.needed(rowsInCall)) return undefined;
    return { type: 'firstRows.failed', count, cause };
  }

  /** Returns whether they have failed as those before them did. */
  private add({ count, failure, isEarlier }: EndedRows): boolean {
    if (!failure) return false;
    const cause = this.tried > 0 ? (this.cause as Failure) : (this.cause = failure);
    this.count += count;
    if (isEarlier) return true;
    this.tried += count;
    return failure.kind === cause.kind && failure.code === cause.code;
  }

  private needed(rowsInCall: number): number {
    const { hasAllRows, total } = this.plan;
    return Math.max(leastRows, Math.min(leastCalls * rowsInCall, hasAllRows ? total : Infinity));
  }
}

export function failureOfFirstRows({ count, cause }: FirstRowsFailed, place: FailurePlace): Failure {
  const why = cause.message.slice(0, 500).replace(/\.$/, '');
  const message =
    `It has stopped, since its first ${count} rows all failed for one cause: ${why}. ` +
    'Fix that and resume the run, or set minSuccess: 0 to go on regardless.';
  return makeFailure({ kind: cause.kind, code: 'FIRST_ROWS_FAILED', message, causes: [cause] }, place);
}
