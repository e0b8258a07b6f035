import { encodeMessage, type LogRecord } from '@spillway/engine';
import { oldContentOf } from './messages.ts';

/** The part of a journal's record of format 1 that the upgrade looks at. */
interface OldRecord {
  /** The sequence of the journal's first record, on all the others. */
  readonly start?: number;
}

export function isJournal(log: string): boolean {
  return log.startsWith('journal/');
}

/** For a record that is read alone, and so cannot be told which one came before it. */
export function upgradeLastRecord(record: LogRecord): LogRecord {
  const old = oldContentOf(record.bytes);
  return old ? rewritten(record, old, undefined) : record;
}

/**
 * Links each record of format 1 to the one that was read before it.
 *
 * A NATS server that is killed can bring back the end of a removed journal. Format 1 kept no list of removals to tell that
 * from damage, so its records are left out if their journal's first record has gone.
 */
export async function* upgradeJournal(records: AsyncIterable<LogRecord>, after: number): AsyncGenerator<LogRecord> {
  let previous = after;
  for await (const record of records) {
    const old: OldRecord | undefined = oldContentOf(record.bytes);
    const start = old?.start;
    if (start !== undefined && start > previous) continue;
    yield old ? rewritten(record, old, start === undefined ? undefined : previous) : record;
    previous = record.sequence;
  }
}

/** The snapshot that a record of format 1 may name is only a copy of the journal, and is not used. */
function rewritten({ sequence }: LogRecord, old: object, previous: number | undefined): LogRecord {
  return { sequence, bytes: encodeMessage({ ...old, previous, snapshot: undefined }) };
}
