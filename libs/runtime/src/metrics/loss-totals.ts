import { readSummaries, SummaryWriter, type Store } from '@spillway/journal';
import { pathPattern, type LossRecord } from '@spillway/history';
import type { LossTotal } from '../api.ts';
import type { RunFilter } from '../common-api.ts';

const dayMs = 86_400_000;

function addTo(totals: Map<string, LossTotal>, more: LossTotal): void {
  const key = `${more.kind} ${more.path}`;
  const known = totals.get(key) ?? { ...more, count: 0, runs: 0 };
  totals.set(key, {
    ...(more.lastAt >= known.lastAt ? more : known),
    count: known.count + more.count,
    runs: known.runs + more.runs,
  });
}

/** Sums the losses of the runs that end on this worker. A run that is not durable leaves no other record of them. */
export class LossCounter {
  readonly writer: SummaryWriter<Map<string, LossTotal>>;

  constructor(store: Store, worker: string) {
    this.writer = new SummaryWriter(store, worker, {
      index: 'losses',
      writeAfterMs: 500,
      fresh: () => new Map<string, LossTotal>(),
      stored: (totals) => [...totals.values()],
    });
  }

  count(pipeline: string, losses: readonly LossRecord[], lastAt: number): void {
    const totals = this.writer.edit(lastAt);
    const seen = new Set<string>();
    for (const { kind, count, failure, ...loss } of losses) {
      const path = pathPattern(loss.path);
      const runs = Number(!seen.has(`${kind} ${path}`));
      seen.add(`${kind} ${path}`);
      addTo(totals, { pipeline, path, kind, count, runs, lastAt, message: failure.message.slice(0, 200) });
    }
  }
}

/** A summary covers a minute, so `since` is exact to about that. */
export async function readLossTotals(store: Store, filter: Omit<RunFilter, 'status'>): Promise<LossTotal[]> {
  const since = Number(filter.since ?? store.clock.date() - dayMs);
  const totals = new Map<string, LossTotal>();
  for await (const { content } of readSummaries<LossTotal[]>(store, 'losses', since)) {
    for (const total of content)
      if (total.lastAt >= since && (filter.pipeline ?? total.pipeline) === total.pipeline) addTo(totals, total);
  }
  return [...totals.values()].sort((a, b) => b.count - a.count);
}
