import { BatchHistory } from '../log/batch-history.ts';
import { relist, type Listed } from '../indexes/catalog.ts';
import { letterSummaryIn } from '../indexes/causes.ts';
import { finishRemoval, restoreListings } from './removal.ts';
import type { Store } from '../store.ts';
import { settleUpload } from '../submit/uploads.ts';

/** An input that is still not stored after this long has lost its submitter. */
const longestUploadMs = 7 * 86_400_000;

/**
 * Holds the listings that keep a batch from being removed against its journal, each once in `everyMs`. Writes to an index are
 * not fenced: a late or repeated one can replace a newer, and a process can die between the journal and the index.
 */
export class ListingCheck {
  private readonly checkedAt = new Map<string, number>();

  constructor(
    private readonly store: Store,
    private readonly everyMs: number,
  ) {}

  isDue({ batch, at, ended, uploadFor }: Listed, now: number): boolean {
    if (uploadFor && now - at < longestUploadMs) return false;
    return now - Math.max(ended?.at ?? at, this.checkedAt.get(batch) ?? 0) > this.everyMs;
  }

  /** Corrects the listing if the batch has gone, or has ended and is listed as it no longer is. */
  async check({ batch, ended, uploadFor }: Listed): Promise<void> {
    const { store, checkedAt } = this;
    if (uploadFor) await settleUpload(store, { batch: uploadFor, blobOwner: batch });
    const now = store.clock.date();
    const history = await BatchHistory.read(store, batch, 'outline');
    if (!history.header) await store.engine.indexes.remove('runs', batch).then(() => restoreListings(store, batch));
    else if (!(await finishRemoval(store, history)) && (!ended || history.openLetters === 0))
      await relist(store, history);
    // The map is in order of time, and a check that has lapsed is as good as none.
    for (const [other, at] of checkedAt) {
      if (now - at <= this.everyMs) break;
      checkedAt.delete(other);
    }
    checkedAt.set(batch, now);
  }
}

/**
 * The batches whose count of open letters is not final, or that should have none since they are not among the `lettered`.
 * A writer that was replaced, or died, can leave one so for good.
 */
export async function unsettledBatches(store: Store, lettered: ReadonlySet<string>, most: number): Promise<string[]> {
  const batches: string[] = [];
  for await (const entry of store.engine.indexes.scan('causes')) {
    const isInDoubt = !lettered.has(entry.key) || letterSummaryIn(store, entry).isUnsettled;
    if (isInDoubt && batches.push(entry.key) === most) break;
  }
  return batches;
}
