import { listedBatches, BatchHistory, type Listed, type Store } from '@spillway/journal';
import { UsageError } from '@spillway/base';
import { passOverDamage } from '@spillway/engine';
import type { RunHistory, RunStatus } from '@spillway/history';
import type { Page, PageOptions, RunFilter } from '../common-api.ts';

/** Where a listing goes on: the position of a batch in its index, a run of it, and a letter of that. */
export type Cursor = readonly [position: number, run: number, letter: number];

export function parseCursor(cursor: string | undefined): Cursor | undefined {
  if (cursor === undefined) return undefined;
  if (/^\d+\.\d+\.\d+$/.test(cursor)) return cursor.split('.').map(Number) as unknown as Cursor;
  throw new UsageError(`'${cursor}' is not a cursor. Give the next of the page before.`);
}

export interface Findable<T> {
  readonly cursor: Cursor;
  /** Called only for the items of the page. */
  readonly load: () => T | Promise<T>;
}

export const defaultLimit = 100;

export async function pageOf<T>(
  found: AsyncIterable<Findable<T>> | Iterable<Findable<T>>,
  { limit = defaultLimit }: PageOptions,
): Promise<Page<T>> {
  const items: T[] = [];
  for await (const { cursor, load } of found) {
    if (items.length === limit) return { items, next: cursor.join('.') };
    items.push(await load());
  }
  return { items };
}

export interface FoundRun {
  readonly position: number;
  readonly batch: BatchHistory;
  readonly number: number;
  readonly run: RunHistory;
}

/** How many journals are read at once. A run's history takes some kilobytes. */
export const mostAtOnce = { batches: 32, runs: 512 };

type Batch = Pick<Listed, 'batch' | 'position'>;

/** The listings of an index, newest first, from where a cursor points. */
export function listingsFrom(store: Store, index: 'letters', from: Cursor | undefined): AsyncIterable<Listed> {
  return listedBatches(store, index, from && from[0] + 1);
}

/** The batches that may have runs that match. `since` is on when they were submitted. */
export async function* batchesFor<T extends Listed>(listings: AsyncIterable<T>, filter: RunFilter): AsyncGenerator<T> {
  const { pipeline, status } = filter;
  const since = Number(filter.since ?? -Infinity);
  for await (const listed of listings) {
    // Entries are in the order of writing, so once one was written too early, so is every submission further on.
    if ((listed.ended?.at ?? listed.listedAt ?? Infinity) < since - 60_000) break;
    const mayMatch = listed.at >= since && (pipeline ?? listed.pipeline) === listed.pipeline;
    if (mayMatch && (status === undefined || listed.ended?.statuses.includes(status) !== false)) yield listed;
  }
}

/** Their runs, the last of each batch first. It reads ever more journals at once, since the first may fill a page. */
export async function* runsIn<T extends Batch>(
  store: Store,
  batches: AsyncIterable<T> | Iterable<T>,
  from?: Cursor,
  status?: RunStatus,
): AsyncGenerator<FoundRun & { listed: T }> {
  let atOnce = 1;
  async function* read(group: T[]): AsyncGenerator<FoundRun & { listed: T }> {
    const leaveOut = (error: unknown): undefined =>
      passOverDamage(store.logger, error, 'Its runs are left out of listings.');
    const histories = await Promise.all(
      group.map(({ batch }) => BatchHistory.read(store, batch, 'outline').catch(leaveOut)),
    );
    const largest = Math.max(1, ...histories.map((batch) => batch?.runs.length ?? 0));
    atOnce = Math.min(atOnce * 2, mostAtOnce.batches, Math.ceil(mostAtOnce.runs / largest));
    for (const [at, batch] of histories.entries()) {
      if (!batch) continue;
      const listed = group[at] as T;
      const { position } = listed;
      const last = batch.runs.length - 1;
      for (let number = position === from?.[0] ? Math.min(from[1], last) : last; number >= 0; number--) {
        const run = batch.runs[number];
        if (run && batch.moves.get(number) !== 'moved' && (status ?? run.status) === run.status)
          yield { listed, position, batch, number, run };
      }
    }
  }
  const group: T[] = [];
  for await (const listed of batches) {
    if (group.push(listed) < atOnce) continue;
    yield* read(group.splice(0));
  }
  yield* read(group);
}
