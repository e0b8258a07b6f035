import type { LogRecord } from '@spillway/engine';
import { damagedJournal, headOf, journalLog, type CheckpointRef } from './records.ts';
import type { Store } from '../store.ts';

/**
 * The journal's records from its first on. If it has a checkpoint, `useCheckpoint` is asked first. Should that resolve with true,
 * the records that the checkpoint stands for are not read.
 */
export async function* readJournal(
  store: Store,
  batch: string,
  useCheckpoint?: (checkpoint: CheckpointRef) => Promise<boolean>,
): AsyncGenerator<LogRecord, void> {
  const { logs } = store.engine;
  const last = await logs.last(journalLog(batch));
  if (!last) return;
  const { start, checkpoint } = headOf(batch, last);
  if (start === undefined) return yield* [last];
  if (checkpoint && (await useCheckpoint?.(checkpoint))) {
    yield* logs.read(journalLog(batch), checkpoint.sequence);
    return;
  }
  let isFirst = true;
  for await (const record of logs.read(journalLog(batch), start - 1)) {
    if (isFirst && record.sequence !== start) {
      // A journal that starts later is of the key's next run.
      if (record.sequence > last.sequence || (await store.removals.has(start))) return;
      throw damagedJournal(batch, 'its first record has gone');
    }
    isFirst = false;
    yield record;
  }
}

export async function firstRecord(store: Store, batch: string): Promise<LogRecord | undefined> {
  for await (const record of readJournal(store, batch)) return record;
  return undefined;
}
