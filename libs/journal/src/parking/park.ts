import { callerPatienceMs, type Store } from '../store.ts';
import { storeWakes, type Wake } from './wakes.ts';

interface Group {
  readonly wakes: Wake[];
  readonly stored: Promise<void>;
}

/** For each store: the wakes that gather while the group before them is written, and the end of the latest write. */
const gathering = new WeakMap<Store, Group>();
const written = new WeakMap<Store, Promise<unknown>>();

/**
 * Once this resolves, a message for the batch is sure to be put on `queue` at the date `wakeAt`, or as soon after it as any worker
 * is up, unless the batch has been closed by then. So the caller may acknowledge its lease. The message may come more than once.
 * Rejects with an `EngineError` if the store is full, or cannot be reached for long.
 */
export function park(store: Store, wake: Wake): Promise<void> {
  const { wakes, stored } = gathering.get(store) ?? gather(store);
  wakes.push(wake);
  return stored;
}

/** Has the batch's wakes for `wakeAt` removed within an hour if its runs have ended by then, and all but one of them if not. */
export function tidyWakes(store: Store, wake: Wake): Promise<void> {
  return park(store, { ...wake, isStale: true });
}

function gather(store: Store): Group {
  const wakes: Wake[] = [];
  const stored = Promise.resolve(written.get(store)).then(() => {
    gathering.delete(store);
    return store.persist(() => storeWakes(store, wakes), callerPatienceMs);
  });
  const group = { wakes, stored };
  gathering.set(store, group);
  written.set(
    store,
    stored.catch(() => undefined),
  );
  return group;
}
