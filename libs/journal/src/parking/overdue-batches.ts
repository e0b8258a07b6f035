import { decodeReplaceable, encodeMessage } from '@spillway/engine';
import { listedBatches, type Listed } from '../indexes/catalog.ts';
import type { Store } from '../store.ts';
import { startDelayed, wakeOf, waitingHeader } from './delayed-batches.ts';
import { pendingWakes } from './timetable.ts';

const log = 'sweeper/delayed';
const listingsPerSweep = 1000;
/** By then a wake would have come, and a submit that lists its batch before it stores it would have finished. */
const overdueMs = 30_000;

/**
 * Finds delayed batches whose wake has not come: the submitter died before it stored one, or the store has lost it. Each call reads
 * the next stretch of the index, so that a sweep takes no longer for all the runs that wait.
 */
export async function overdueBatches(store: Store): Promise<Listed[]> {
  const { engine, clock, logger } = store;
  const isPending = await pendingWakes(store);
  const last = await engine.logs.last(log);
  const stored = last && decodeReplaceable(last.bytes, 'The place of the sweep of delayed runs', logger);
  const stretch: Listed[] = [];
  for await (const listed of listedBatches(store, 'delayed', (stored as { before: number } | undefined)?.before))
    if (stretch.push(listed) === listingsPerSweep) break;
  const before = stretch[listingsPerSweep - 1]?.position;
  if (before !== undefined) await engine.logs.append(log, encodeMessage({ before }));
  if (last) await engine.logs.remove(log, last.sequence);
  return stretch.filter(
    ({ at, startAt = 0 }) => Math.max(at, startAt) < clock.date() - overdueMs && !isPending(startAt),
  );
}

export async function startOverdue(store: Store, { batch, pipeline, startAt }: Listed): Promise<void> {
  const wake = wakeOf(batch, { pipeline, startAt });
  if (!(await waitingHeader(store, wake))) return;
  store.logger.warn({ batch }, `Delayed runs of ${pipeline} were not woken at their time, and are queued now.`);
  await startDelayed(store, wake);
}
