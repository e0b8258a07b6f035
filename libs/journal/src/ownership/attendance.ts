import type { RecordHead } from '../log/records.ts';
import { isParked } from '../parking/parked-batches.ts';
import type { Store } from '../store.ts';

/** Says whether a worker can no longer be counted on. */
export type Absence = (worker: string) => Promise<boolean>;

/** Asks each worker once. With `orSilent`, one that does not answer in time is absent too, though it may only be frozen. */
export function absenceIn({ engine }: Store, { orSilent } = { orSilent: false }): Absence {
  const answers = new Map<string, Promise<boolean>>();
  return (worker) => {
    const answer =
      answers.get(worker) ??
      engine.presence.probe(worker).then((liveness) => liveness === 'gone' || (orSilent && liveness === 'silent'));
    answers.set(worker, answer);
    return answer;
  };
}

/**
 * Whether a batch has work that is due and no worker to do it, by the last record of its journal. A message for it may be queued
 * all the same. A second one does no harm.
 */
export async function isUnattended(store: Store, last: RecordHead, isAbsent = absenceIn(store)): Promise<boolean> {
  const date = store.clock.date();
  if (last.isClosed || (last.header?.startAt ?? 0) > date || isParked(last.parked, date)) return false;
  return !last.holder || isAbsent(last.holder.worker);
}
