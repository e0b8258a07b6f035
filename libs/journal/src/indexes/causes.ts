import { addTo } from '@spillway/base';
import { decodeReplaceable, encodeMessage, type IndexEntry } from '@spillway/engine';
import { letterIdOf, pathPattern } from '@spillway/history';
import type { Cause, LettersEntry, RunHistory, RunStatus } from '@spillway/history';
import { callerPatienceMs, type Store } from '../store.ts';

const mostListingBytes = 64 * 1024;

/** Open letters that share a node, a kind and a code. */
export interface CauseTotal extends Cause {
  /** With `*` for numbers. */
  readonly path: string;
  /** The id of the letter that the message is from. */
  readonly example: string;
  count: number;
  runs: number;
  /** The earliest and the latest time at which one of them last failed. */
  firstAt: number;
  lastAt: number;
  /** Those of their runs. */
  statuses: readonly RunStatus[];
}

/** A batch's open letters, in few enough bytes that those of all batches can be added up. */
export interface LetterSummary {
  /** Absent if the stored summary is damaged. */
  readonly pipeline?: string;
  readonly count: number;
  /** Set unless its runs have all ended and nobody is changing its letters. */
  readonly isUnsettled?: boolean;
  /** Absent while it is unsettled, or if there are too many. Its journal must then be read. */
  readonly causes?: readonly CauseTotal[] | undefined;
}

/** Adds up totals by cause. Each keeps the example that came first. */
export class CauseTotals {
  private readonly totals = new Map<string, CauseTotal>();

  get all(): CauseTotal[] {
    return [...this.totals.values()];
  }

  add(more: CauseTotal): void {
    const key = `${more.kind}/${more.code?.length ?? ''}/${more.code ?? ''}/${more.path}`;
    const total = this.totals.get(key);
    if (!total) return void this.totals.set(key, { ...more });
    total.count += more.count;
    total.runs += more.runs;
    total.firstAt = Math.min(total.firstAt, more.firstAt);
    total.lastAt = Math.max(total.lastAt, more.lastAt);
    for (const status of more.statuses)
      if (!total.statuses.includes(status)) total.statuses = [...total.statuses, status];
  }

  /** `letters` are some of the run's open ones. */
  addRun(run: RunHistory, status: RunStatus, letters: readonly number[] = run.letters.open()): void {
    const byEntry = new Map<LettersEntry, number[]>();
    for (const number of letters) {
      const entry = run.letters.entryOf(number) as LettersEntry;
      addTo(byEntry, entry, number);
    }
    const own = new CauseTotals();
    for (const [{ path, cause, at }, numbers] of byEntry) {
      const example = letterIdOf(run.id, numbers[0] as number);
      const counts = { count: numbers.length, runs: 0, firstAt: at, lastAt: at, statuses: [status] };
      own.add({ ...cause, path: pathPattern(path), example, ...counts });
    }
    for (const total of own.all) this.add({ ...total, runs: 1 });
  }
}

/** One that is damaged sends its reader to the journal, and a sweep writes it again. */
export function letterSummaryIn({ logger }: Store, { key, bytes }: IndexEntry): LetterSummary {
  const stored = decodeReplaceable(bytes, `The summary of the dead letters of ${key}`, logger);
  return (stored as LetterSummary | undefined) ?? { count: 0, isUnsettled: true };
}

/** They have an index of their own, since writing an entry again moves it, and pages of letters need a steady order. */
export function listCauses(store: Store, batch: string, summary: LetterSummary): Promise<void> {
  const whole = encodeMessage(summary);
  const fits = whole.length <= Math.min(mostListingBytes, store.engine.maxRecordBytes);
  const bytes = fits ? whole : encodeMessage({ ...summary, causes: undefined });
  return store.persist(() => store.engine.indexes.put('causes', batch, bytes), callerPatienceMs);
}
