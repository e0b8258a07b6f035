import { listedBatches, BatchHistory, type Listed, type Store } from '@spillway/journal';
import { UsageError, type RunHistory } from '@spillway/protocol';
import type { Page, PageOptions, RunFilter } from './api.ts';

/** Where a listing goes on: the position of a batch in its index, a run of it, and a letter of that. */
export type Cursor = readonly [position: number, run: number, letter: number];

export function parseCursor(cursor: string | undefined): Cursor | undefined {
  if (cursor === undefined) return undefined;
  if (/^\d+\.\d+\.\d+$/.test(cursor)) return cursor.split('.').map(Number) as unknown as Cursor;
  throw new UsageError(`'${cursor}' is not a cursor. Give the next of the page before.`);
}

/** `load` is called only for the items of the page. */
export async function pageOf<T>(
  found: AsyncIterable<{ cursor: Cursor; load: () => T | Promise<T> }>,
  { limit = 100 }: PageOptions,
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

const batchesAtOnce = 16;

/** The runs that match, of the batches in an index, newest first. `since` is on when they were submitted. */
export async function* findRuns(
  store: Store,
  index: 'runs' | 'letters',
  filter: RunFilter,
  from?: Cursor,
): AsyncGenerator<FoundRun> {
  const { pipeline, status } = filter;
  const since = Number(filter.since ?? -Infinity);
  async function* read(group: Listed[]): AsyncGenerator<FoundRun> {
    const batches = await Promise.all(group.map(({ batch }) => BatchHistory.read(store, batch, 'outline')));
    for (const [at, batch] of batches.entries()) {
      const { position } = group[at] as Listed;
      for (let number = position === from?.[0] ? from[1] : batch.runs.length - 1; number >= 0; number--) {
        const run = batch.runs[number];
        if (run && batch.moves.get(number) !== 'moved' && (status ?? run.status) === run.status)
          yield { position, batch, number, run };
      }
    }
  }
  const group: Listed[] = [];
  for await (const listed of listedBatches(store, index, from && from[0] + 1)) {
    // Entries are in the order of writing, so once an ending is too early, so is every submission further on.
    if ((listed.ended?.at ?? Infinity) < since - 60_000) break;
    const mayMatch = listed.at >= since && (pipeline ?? listed.pipeline) === listed.pipeline;
    if (!mayMatch || (status !== undefined && listed.ended?.statuses.includes(status) === false)) continue;
    if (group.push(listed) === batchesAtOnce) yield* read(group.splice(0));
  }
  yield* read(group);
}
