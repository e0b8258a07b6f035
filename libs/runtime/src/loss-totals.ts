import type { Store } from '@spillway/journal';
import { decodeMessage, encodeMessage, pathPattern, type Cancel, type LossRecord } from '@spillway/protocol';
import type { LossTotal, RunFilter } from './api.ts';

const writeEveryMs = 500;
/** A worker starts a new entry this often, so `since` is exact to about this. */
const periodMs = 60_000;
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

/** Sums the losses of the runs that end on this worker. It is the only trace that a run which is not durable leaves. */
export class LossCounter {
  private totals = new Map<string, LossTotal>();
  private period = 0;
  private cancel: Cancel | undefined;
  private writing: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly store: Store,
    private readonly worker: string,
  ) {}

  count(pipeline: string, losses: readonly LossRecord[]): void {
    if (losses.length === 0) return;
    const { clock } = this.store;
    const lastAt = clock.now();
    const period = Math.floor(lastAt / periodMs);
    if (period !== this.period) {
      void this.flush();
      this.totals = new Map();
      this.period = period;
    }
    const seen = new Set<string>();
    for (const { kind, count, failure, ...loss } of losses) {
      const path = pathPattern(loss.path);
      const runs = Number(!seen.has(`${kind} ${path}`));
      seen.add(`${kind} ${path}`);
      addTo(this.totals, { pipeline, path, kind, count, runs, lastAt, message: failure.message.slice(0, 200) });
    }
    this.cancel ??= clock.at(lastAt + writeEveryMs, () => void this.flush());
  }

  async flush(): Promise<void> {
    if (this.cancel) {
      this.cancel();
      this.cancel = undefined;
      const { engine, logger } = this.store;
      const [key, bytes] = [`${this.worker}/${this.period}`, encodeMessage([...this.totals.values()])];
      this.writing = this.writing
        .then(() => engine.indexes.put('losses', key, bytes))
        .catch((error: unknown) => logger.warn({}, `Loss totals were not stored. ${(error as Error).message}`));
    }
    await this.writing;
  }
}

export async function readLossTotals(
  { engine, clock }: Store,
  filter: Omit<RunFilter, 'status'>,
): Promise<LossTotal[]> {
  const since = Number(filter.since ?? clock.now() - dayMs);
  const totals = new Map<string, LossTotal>();
  for await (const { bytes } of engine.indexes.scan('losses')) {
    const stored = decodeMessage(bytes) as LossTotal[];
    if (stored.every(({ lastAt }) => lastAt < since - periodMs)) break;
    for (const total of stored)
      if (total.lastAt >= since && (filter.pipeline ?? total.pipeline) === total.pipeline) addTo(totals, total);
  }
  return [...totals.values()].sort((a, b) => b.count - a.count);
}
