import { listBatch } from './catalog.ts';
import { headOf, journalLog } from './records.ts';
import { firstRecord } from './snapshots.ts';
import { callerPatienceMs, type Store } from './store.ts';
import { enqueue, queueOf } from './work-queue.ts';

/** A key either has a run, or is free: a new journal then goes after sequence `after`. */
export type KeyState = { readonly isTaken: true } | { readonly isTaken: false; readonly after: number };

/**
 * Looks for the run of a key, which names its `batch`. One that nobody is supervising is queued again, so that whoever waits for
 * it gets an answer: its submitter may have died before queueing it, or a killed NATS server may have brought it back.
 */
export function rejoin(store: Store, batch: string, pipeline: string): Promise<KeyState> {
  const { logs, presence } = store.engine;
  return store.persist(async (): Promise<KeyState> => {
    const last = await logs.last(journalLog(batch));
    if (!last) return { isTaken: false, after: 0 };
    const { header, holder, isClosed } = headOf(last);
    if (!header && !(await firstRecord(store, batch))) return { isTaken: false, after: last.sequence };
    const isUnattended = holder ? (await presence.probe(holder.worker)) === 'gone' : !isClosed;
    await Promise.all([
      header && listBatch(store, 'runs', batch, header),
      isUnattended && enqueue(store, queueOf(pipeline), { batch }),
    ]);
    return { isTaken: true };
  }, callerPatienceMs);
}
