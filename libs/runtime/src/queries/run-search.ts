import type { Listed, Store } from '@spillway/journal';
import type { Page, PageOptions, RunFilter, RunSummary } from '../api.ts';
import { batchesFor, defaultLimit, listingsFrom, pageOf, parseCursor, runsIn, type Cursor } from './paging.ts';
import { summaryOf } from './views.ts';

interface Found {
  readonly cursor: Cursor;
  readonly summary: RunSummary;
}

/**
 * A page of runs, the latest first. A batch moves to the front of the index when it ends, and so out of the reach of a scan that
 * has begun. So a second scan follows that of the first page, for what has been listed since.
 */
export async function findRuns(store: Store, filter: RunFilter & PageOptions): Promise<Page<RunSummary>> {
  const { cursor, status, limit = defaultLimit } = filter;
  const from = parseCursor(cursor);
  let front = 0;
  async function* listingsAfter(position: number): AsyncGenerator<Listed> {
    for await (const listed of listingsFrom(store, 'runs', from)) {
      if (listed.position <= position) return;
      front = Math.max(front, listed.position);
      yield listed;
    }
  }
  /** One more than fit, if there are so many: the next page starts at it. */
  async function scanAfter(after: number): Promise<Found[]> {
    const found: Found[] = [];
    const batches = batchesFor(listingsAfter(after), filter);
    for await (const { position, number, run } of runsIn(store, batches, from, status)) {
      if (found.push({ cursor: [position, number, 0], summary: summaryOf(run) }) > limit) break;
    }
    return found;
  }
  const older = await scanAfter(0);
  const newer = from ? [] : await scanAfter(front);
  const moved = new Set(newer.map(({ summary }) => summary.id));
  const found = [...newer, ...older.filter(({ summary }) => !moved.has(summary.id))];
  return pageOf(
    found.map((one) => ({ cursor: one.cursor, load: () => one.summary })),
    filter,
  );
}
