import { isUnreadable } from '@spillway/engine';
import pLimit from 'p-limit';
import { headOf, journalLog } from '../log/records.ts';
import { enqueue } from '../ownership/work-queue.ts';
import type { Store } from '../store.ts';
import { startDelayed, waitingHeader } from './delayed-batches.ts';
import { staleLog, wakeLog } from './slots.ts';
import { readWakes, storeWakes, type Page, type Wake } from './wakes.ts';

const wakesPerPage = 4096;
const mostStale = 50_000;
const wakesAtOnce = 64;

/**
 * Queues the batches of a slot that are due, and moves its other wakes to where they now belong. A wake is removed only after that,
 * so it is safe to stop anywhere, and for two workers to do it at once. Resolves with whether the whole slot has been dealt with.
 */
export async function openSlot(store: Store, slot: number, signal: AbortSignal): Promise<boolean> {
  const { reconnections } = store;
  const remove = async (log: string, { upTo }: Page): Promise<boolean> => {
    // The store may have come back older, and have given these sequences to other records.
    if (store.reconnections !== reconnections) return false;
    await store.engine.logs.remove(log, upTo);
    return true;
  };
  let stale: Page | undefined;
  for await (stale of readWakes(store, staleLog(slot), mostStale)) break;
  const isNeeded = judgeOf(store, stale?.wakes ?? []);
  for await (const page of readWakes(store, wakeLog(slot), wakesPerPage)) {
    const later: Wake[] = [];
    const distinct = new Map(page.wakes.map((wake) => [keyOf(wake), wake]));
    await pLimit(wakesAtOnce).map(distinct.values(), async (wake) => {
      signal.throwIfAborted();
      if (wake.wakeAt <= store.clock.date()) await queueBatch(store, wake);
      else if (await isNeeded(wake)) later.push(wake);
    });
    await storeWakes(store, later);
    if (!(await remove(wakeLog(slot), page))) return false;
  }
  return !stale || ((await remove(staleLog(slot), stale)) && stale.isLast);
}

function keyOf({ batch, queue, wakeAt, isDelayed }: Wake): string {
  return `${batch} ${wakeAt} ${isDelayed} ${queue}`;
}

/** Of the wakes that are noted as stale, only the first of each batch that still waits is needed. */
function judgeOf(store: Store, stale: readonly Wake[]): (wake: Wake) => boolean | Promise<boolean> {
  const isSeen = new Map(stale.map((wake) => [keyOf(wake), false]));
  return (wake) => {
    const key = keyOf(wake);
    if (!isSeen.has(key)) return true;
    if (isSeen.get(key)) return false;
    isSeen.set(key, true);
    return waitingHeader(store, wake).then(Boolean, ifUnreadable(true));
  };
}

async function queueBatch(store: Store, wake: Wake): Promise<void> {
  const { batch, queue } = wake;
  try {
    if (wake.isDelayed) return await startDelayed(store, wake);
    const last = await store.engine.logs.last(journalLog(batch));
    if (!last || headOf(batch, last).isClosed) return;
  } catch (error) {
    // Whoever gets the message sets it aside, and reports why.
    if (!isUnreadable(error)) throw error;
  }
  await enqueue(store, queue, { batch });
}

function ifUnreadable<T>(value: T): (error: unknown) => T {
  return (error) => {
    if (!isUnreadable(error)) throw error;
    return value;
  };
}
