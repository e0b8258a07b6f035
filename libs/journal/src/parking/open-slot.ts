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
  // Of the wakes that are noted as stale, only the first of each is kept, and only if its batch still waits.
  const isSeen = new Map(stale?.wakes.map((wake) => [keyOf(wake), false]));
  for await (const page of readWakes(store, wakeLog(slot), wakesPerPage)) {
    signal.throwIfAborted();
    const date = store.clock.date();
    const due = new Map<string, Wake>();
    const [later, doubted]: [Wake[], Wake[]] = [[], []];
    for (const wake of page.wakes) {
      if (wake.wakeAt <= date) due.set(keyOf(wake), wake);
      else if (isSeen.size === 0 || !isSeen.has(keyOf(wake))) later.push(wake);
      else if (!isSeen.get(keyOf(wake))) {
        isSeen.set(keyOf(wake), true);
        doubted.push(wake);
      }
    }
    await forAll(due.values(), signal, (wake) => queueBatch(store, wake));
    await forAll(doubted, signal, async (wake) => {
      if (await waitingHeader(store, wake).catch(isUnreadableOrThrow)) later.push(wake);
    });
    await storeWakes(store, later);
    if (!(await remove(wakeLog(slot), page))) return false;
  }
  return !stale || ((await remove(staleLog(slot), stale)) && stale.isLast);
}

function keyOf({ batch, queue, wakeAt, isDelayed }: Wake): string {
  return `${batch} ${wakeAt} ${isDelayed} ${queue}`;
}

async function forAll(wakes: Iterable<Wake>, signal: AbortSignal, treat: (wake: Wake) => Promise<void>): Promise<void> {
  await pLimit(wakesAtOnce).map(wakes, (wake) => (signal.throwIfAborted(), treat(wake)));
}

async function queueBatch(store: Store, wake: Wake): Promise<void> {
  const { batch, queue } = wake;
  try {
    if (wake.isDelayed) {
      await startDelayed(store, wake);
      return;
    }
    const last = await store.engine.logs.last(journalLog(batch));
    if (!last || headOf(batch, last).isClosed) return;
  } catch (error) {
    // Whoever gets the message sets it aside, and reports why.
    isUnreadableOrThrow(error);
  }
  await enqueue(store, queue, { batch });
}

function isUnreadableOrThrow(error: unknown): true {
  if (!isUnreadable(error)) throw error;
  return true;
}
