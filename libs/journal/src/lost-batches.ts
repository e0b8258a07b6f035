import { isUnreadable } from '@spillway/protocol';
import { BatchHistory } from './batch-history.ts';
import { listBatch } from './catalog.ts';
import { headOf, journalLog } from './records.ts';
import { finishRemoval } from './removal.ts';
import type { Store } from './store.ts';
import { enqueue, queueOf, readWorkMessage } from './work-queue.ts';

/** A batch that is younger than this may still be on its way to the queue. */
const queuedWithinMs = 2000;
const longestDoubtMs = 30_000;
const lookHoldsMs = 1000;

/** One look at a pipeline's queue, which the batches that are checked together share. */
interface Look {
  readonly isEmpty: Promise<boolean>;
  leased?: Promise<ReadonlySet<string>>;
  until: number;
}

/**
 * Queues again a batch that has unfinished runs and no message: its submitter died between two writes, or the store lost the
 * message. A second message does no harm, so being wrong costs little.
 */
export class LostBatches {
  private readonly looks = new Map<string, Look>();

  constructor(private readonly store: Store) {}

  /**
   * For one who waits for runs of a batch, to call as often as it likes. Now and then it checks the batch, since a sweep would do so
   * later, and only if it is listed. It rejects only if the journal cannot be read, in which case the wait would never end.
   */
  doubter(): (history: BatchHistory, runs: readonly number[]) => Promise<void> {
    const { clock } = this.store;
    const since = clock.now();
    let dueAt = since + queuedWithinMs;
    return async (history, runs) => {
      if (clock.now() < dueAt) return;
      dueAt = clock.now() + Math.min(clock.now() - since, longestDoubtMs);
      for (const { batch, header } of new Set(runs.map((run) => history.homeOf(run).home))) {
        if (!header) continue;
        await this.requeueIfLost(batch, header.pipeline).catch((error: unknown) => {
          if (isUnreadable(error)) throw error;
        });
      }
    };
  }

  /** It does nothing while the queue has undelivered messages, since finding the batch among those would mean reading them all. */
  async requeueIfLost(batch: string, pipeline: string): Promise<void> {
    const { store } = this;
    const look = this.lookAt(pipeline);
    if (!(await look.isEmpty) || !(await this.isUnattended(batch))) return;
    if ((await (look.leased ??= this.leasedIn(pipeline, look))).has(batch)) return;
    // Read last, in case it has ended meanwhile.
    const history = await BatchHistory.read(store, batch, 'outline');
    const { header } = history;
    if (!header || history.unfinished.length === 0 || (await finishRemoval(store, history))) return;
    store.logger.warn({ batch }, `Unfinished runs of ${pipeline} were not in its queue, and have been queued again.`);
    await listBatch(store, 'runs', batch, header);
    await enqueue(store, queueOf(pipeline), { batch });
  }

  private async isUnattended(batch: string): Promise<boolean> {
    const { engine, clock } = this.store;
    const last = await engine.logs.last(journalLog(batch));
    if (!last) return false;
    const { header, holder, isClosed } = headOf(batch, last);
    const date = clock.date();
    const isEarly = header && (Math.abs(date - header.at) < queuedWithinMs || (header.startAt ?? 0) > date);
    if (isClosed || isEarly) return false;
    return !holder || (await engine.presence.probe(holder.worker)) !== 'alive';
  }

  private lookAt(pipeline: string): Look {
    const { engine, clock } = this.store;
    let look = this.looks.get(pipeline);
    if (!look || clock.now() > look.until) {
      const isEmpty = engine.queues.depth(queueOf(pipeline)).then((depth) => depth === 0);
      this.looks.set(pipeline, (look = { isEmpty, until: clock.now() + lookHoldsMs }));
    }
    return look;
  }

  /** The queue may hold very many delayed batches, so the look holds for as long as they are being read. */
  private async leasedIn(pipeline: string, look: Look): Promise<ReadonlySet<string>> {
    const { engine, clock } = this.store;
    const batches = new Set<string>();
    for await (const { bytes } of engine.queues.leased(queueOf(pipeline))) {
      look.until = clock.now() + lookHoldsMs;
      try {
        batches.add(readWorkMessage(bytes).batch);
      } catch (error) {
        // Whoever has it sets it aside.
        if (!isUnreadable(error)) throw error;
      }
    }
    return batches;
  }
}
