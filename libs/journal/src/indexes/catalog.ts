import { decodeReplaceable, encodeMessage, passOverDamage } from '@spillway/engine';
import type { RunHistory, RunStatus } from '@spillway/history';
import { BatchHistory } from '../log/batch-history.ts';
import { CauseTotals, listCauses } from './causes.ts';
import { headOf, journalLog, type BatchHeader, type Parked } from '../log/records.ts';
import { firstRecord } from '../log/reading.ts';
import { callerPatienceMs, type Store } from '../store.ts';

/** Enough of a batch to pass over it in a listing or a sweep. Its journal has the truth. */
export interface BatchListing {
  readonly pipeline: string;
  readonly at: number;
  readonly startAt?: number | undefined;
  /** It may have been woken since. */
  readonly parked?: Parked | undefined;
  /** When this was written, unless `ended` says so. */
  readonly listedAt?: number | undefined;
  readonly blobOwner?: string | undefined;
  /** Set while a large input is being stored for that batch. The listing is then under the owner of its blobs. */
  readonly uploadFor?: string;
  /** Absent until all its runs have ended. */
  readonly ended?: {
    readonly at: number;
    readonly runs: number;
    readonly statuses: readonly RunStatus[];
    readonly hasOpenLetters: boolean;
    readonly isPlain: boolean;
    /** Of its closing record, if that is known. */
    readonly sequence?: number | undefined;
  };
}

/** A batch is in `delayed` in place of `runs` while all its runs wait for their start. */
export type BatchIndex = 'runs' | 'delayed' | 'letters';

export interface Listed extends BatchListing {
  readonly batch: string;
  readonly position: number;
}

export interface EndedBatch {
  readonly batch: string;
  readonly header: BatchHeader;
  /** Those that it still has. */
  readonly runs: readonly { readonly history: RunHistory; readonly status: RunStatus }[];
  /** Whether it may be in the indexes of letters. */
  readonly mayBeLettered: boolean;
  /** Set if it is known to have no blobs and no commands. */
  readonly isPlain?: boolean;
  readonly sequence?: number;
}

export function listBatch(
  store: Store,
  index: BatchIndex,
  batch: string,
  { pipeline, at, startAt, parked, blobOwner }: BatchHeader & Pick<BatchListing, 'parked'>,
  ended?: BatchListing['ended'],
): Promise<void> {
  const listedAt = ended ? undefined : store.clock.date();
  const bytes = encodeMessage({ pipeline, at, startAt, parked, listedAt, blobOwner, ended } satisfies BatchListing);
  return store.persist(() => store.engine.indexes.put(index, batch, bytes), callerPatienceMs);
}

/** Updates the indexes for a batch whose runs have all ended. */
export async function listEnded(
  store: Store,
  { batch, header, runs, mayBeLettered, isPlain = false, sequence }: EndedBatch,
): Promise<void> {
  const totals = new CauseTotals();
  const statuses: RunStatus[] = [];
  for (const { history, status } of runs) {
    if (history.openLetters > 0) totals.addRun(history, status);
    if (!statuses.includes(status)) statuses.push(status);
  }
  const causes = totals.all;
  const count = causes.reduce((sum, cause) => sum + cause.count, 0);
  await Promise.all([
    listBatch(store, 'runs', batch, header, {
      at: store.clock.date(),
      runs: runs.length,
      statuses,
      hasOpenLetters: count > 0,
      isPlain: isPlain && !mayBeLettered,
      sequence,
    }),
    count > 0
      ? listCauses(store, batch, { pipeline: header.pipeline, count, causes })
      : mayBeLettered && store.persist(() => unlistLetters(store, batch), callerPatienceMs),
  ]);
}

export async function unlistLetters({ engine }: Store, batch: string): Promise<void> {
  await Promise.all([engine.indexes.remove('letters', batch), engine.indexes.remove('causes', batch)]);
}

/** Says that the batch's letters may change, so that readers go to its journal. */
export function listUnsettled(store: Store, { batch, header, openLetters }: BatchHistory): Promise<void> {
  return listCauses(store, batch, {
    pipeline: (header as BatchHeader).pipeline,
    count: openLetters,
    isUnsettled: true,
  });
}

/** As `listEnded`, from what the journal says. It does nothing if a run is unfinished. */
export async function relist(store: Store, history: BatchHistory): Promise<void> {
  const { batch, header, sequence } = history;
  if (!header || history.unfinished.length > 0) return;
  const present = history.present.map((number) => history.runs[number] as RunHistory);
  const runs = present.map((run) => ({ history: run, status: run.status }));
  await listEnded(store, { batch, header, runs, mayBeLettered: true });
  await settleListing(store, batch, sequence);
}

/**
 * Lists the batch as its journal has it, unless that still ends at `listedAt`, or a worker has it and will do so. Writes to an
 * index are not fenced, so a writer calls this after its own, which may have come late and replaced a newer one.
 */
export async function settleListing(store: Store, batch: string, listedAt?: number): Promise<void> {
  const last = await store.persist(() => store.engine.logs.last(journalLog(batch)), callerPatienceMs);
  if (last && (last.sequence === listedAt || headOf(batch, last).holder)) return;
  const history = await BatchHistory.read(store, batch, 'outline');
  await (history.header ? relist(store, history) : unlistLetters(store, batch));
}

/** Newest first. */
export async function* listedBatches(store: Store, index: BatchIndex, before?: number): AsyncGenerator<Listed> {
  for await (const { key, position, bytes } of store.engine.indexes.scan(index, before)) {
    const listing = decodeReplaceable(bytes, `The listing of ${key}`, store.logger) as BatchListing | undefined;
    yield { ...(listing ?? (await listingFromJournal(store, key))), batch: key, position };
  }
}

/** Stands in for a damaged listing. It does not say that the batch has ended, so readers go to the journal. */
async function listingFromJournal(store: Store, batch: string): Promise<BatchListing> {
  const header = await firstRecord(store, batch)
    .then((first) => first && headOf(batch, first).header)
    .catch((error: unknown) => passOverDamage(store.logger, error, 'Its runs are left out of listings.'));
  return {
    pipeline: header?.pipeline ?? '',
    at: header?.at ?? 0,
    startAt: header?.startAt,
    blobOwner: header?.blobOwner,
  };
}
