import { listedBatches, type Listed, type Store } from '@spillway/journal';
import type { RunSummary } from '../api.ts';
import type { Page, PageOptions, RunFilter } from '../common-api.ts';
import { batchesFor, defaultLimit, pageOf, parseCursor, runsIn, type Cursor } from './paging.ts';
import { summaryOf } from './views.ts';

interface Found {
  readonly cursor: Cursor;
  readonly summary: RunSummary;
}

/**
 * A listing from one of the two indexes of runs. Its `position` is twice that in its index, plus 1 if that is the index of delayed
 * runs. A cursor holds this, the number of a run, and `other`.
 */
interface Merged extends Listed {
  /** The position that the other index goes on from; 0 if it has no more. */
  readonly other: number;
}

/**
 * A page of runs, the latest first. A batch moves to the front of the index when it is woken or ends, and so out of the reach of a
 * scan that has begun. So a second scan follows that of the first page, for what has been listed since.
 */
export async function findRuns(store: Store, filter: RunFilter & PageOptions): Promise<Page<RunSummary>> {
  const { cursor, status, limit = defaultLimit } = filter;
  const from = parseCursor(cursor);
  const [position, , other] = from ?? [Infinity, 0, Infinity];
  const own = Math.floor(position / 2);
  const [runsFrom, delayedFrom] = position % 2 === 1 ? [other, own] : [own, other];
  const front = { runs: 0, delayed: 0 };
  async function* listings(index: keyof typeof front, upTo: number, after: number): AsyncGenerator<Listed> {
    if (upTo === 0) return;
    for await (const listed of listedBatches(store, index, upTo < Infinity ? upTo + 1 : undefined)) {
      if (listed.position <= after) return;
      front[index] = Math.max(front[index], listed.position);
      yield listed;
    }
  }
  /** One more than fit, if there are so many: the next page starts at it. */
  async function scan(): Promise<Found[]> {
    const found = new Map<string, Found>();
    const both = merged(
      listings('runs', runsFrom, front.runs),
      listings('delayed', (status ?? 'pending') === 'pending' ? delayedFrom : 0, front.delayed),
      { ...front },
    );
    for await (const { listed, number, batch, run } of runsIn(store, batchesFor(both, filter), from, status)) {
      // A batch is in both indexes while it moves.
      if (found.has(run.id)) continue;
      if (
        found.set(run.id, {
          cursor: [listed.position, number, listed.other],
          summary: summaryOf(run, batch, store.clock.date()),
        }).size > limit
      )
        break;
    }
    return [...found.values()];
  }
  const older = await scan();
  const newer = from ? [] : await scan();
  const moved = new Set(newer.map(({ summary }) => summary.id));
  const found = [...newer, ...older.filter(({ summary }) => !moved.has(summary.id))];
  return pageOf(
    found.map((one) => ({ cursor: one.cursor, load: () => one.summary })),
    filter,
  );
}

/** By when they were listed, the latest first. `rest` is where each index goes on once its listings are used up. */
async function* merged(
  runs: AsyncGenerator<Listed>,
  delayed: AsyncGenerator<Listed>,
  rest: { readonly runs: number; readonly delayed: number },
): AsyncGenerator<Merged> {
  const next = async (from: AsyncGenerator<Listed>): Promise<Listed | undefined> =>
    (await from.next()).value as Listed | undefined;
  const dateOf = ({ ended, listedAt, at }: Listed): number => ended?.at ?? listedAt ?? at;
  try {
    let [run, waiting] = await Promise.all([next(runs), next(delayed)]);
    for (;;) {
      if (waiting && (!run || dateOf(waiting) > dateOf(run))) {
        yield { ...waiting, position: 2 * waiting.position + 1, other: run?.position ?? rest.runs };
        waiting = await next(delayed);
      } else if (run) {
        yield { ...run, position: 2 * run.position, other: waiting?.position ?? rest.delayed };
        run = await next(runs);
      } else return;
    }
  } finally {
    await Promise.all([runs.return(undefined), delayed.return(undefined)]);
  }
}
