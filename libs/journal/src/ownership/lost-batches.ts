import { isUnreadable } from '@spillway/engine';
import type { RunHistory } from '@spillway/history';
import { BatchHistory } from '../log/batch-history.ts';
import { listBatch } from '../indexes/catalog.ts';
import { headOf, journalLog } from '../log/records.ts';
import { isDelayed, parkDelayed } from '../parking/delayed-batches.ts';
import { isParked } from '../parking/parked-batches.ts';
import { pendingWakes } from '../parking/timetable.ts';
import { finishRemoval } from '../retention/removal.ts';
import type { Store } from '../store.ts';
import { absenceIn, isUnattended, type Absence } from './attendance.ts';
import { enqueue, queueOf, readWorkMessage } from './work-queue.ts';

/** A batch that is younger than this may still be on its way to the queue. */
const queuedWithinMs = 2000;
const longestDoubtMs = 30_000;
const lookHoldsMs = 1000;

/** One look at a queue and its workers, which the batches that are checked together share. */
interface Look {
  readonly queue: string;
  readonly isEmpty: Promise<boolean>;
  readonly isAbsent: Absence;
  isAnyAside?: Promise<boolean>;
  leased?: Promise<ReadonlySet<string>>;
  until: number;
}

/**
 * Queues again a batch that has unfinished runs and no message: its submitter died between two writes, or the store lost the
 * message. A second message does no harm, so being wrong costs little.
 */
export class LostBatches {
  private static readonly byStore = new WeakMap<Store, LostBatches>();
  private readonly looks = new Map<string, Look>();

  private constructor(private readonly store: Store) {}

  /** A store has one, so that its sweeps and its waiters share their looks at the queues. */
  static of(store: Store): LostBatches {
    const lost = this.byStore.get(store) ?? new LostBatches(store);
    this.byStore.set(store, lost);
    return lost;
  }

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
      for (const { batch, header, parked } of new Set(runs.map((run) => history.homeOf(run).home))) {
        if (!header || (header.startAt ?? 0) > clock.date() || isParked(parked, clock.date())) continue;
        await this.checkAwaited(batch, header.pipeline).catch((error: unknown) => {
          if (isUnreadable(error)) throw error;
        });
      }
    };
  }

  /**
   * For a batch that seems to be due. It does nothing while the queue has undelivered messages, since finding the batch among
   * those would mean reading them all.
   */
  async requeueIfLost(batch: string, pipeline: string): Promise<void> {
    const { store } = this;
    const look = this.lookAt(queueOf(pipeline));
    if (!(await look.isEmpty) || !(await this.needsMessage(batch, look)) || (await this.mayHold(look, batch))) return;
    // Read last, in case it has ended meanwhile.
    const history = await BatchHistory.read(store, batch, 'outline');
    const { header, runs, unfinished } = history;
    if (!header || unfinished.length === 0 || (await finishRemoval(store, history))) return;
    // A replay that asked for a version has its message in that version's queue, and must not reach other workers.
    const queues = [...new Set(unfinished.map((run) => queueOf(pipeline, (runs[run] as RunHistory).replay?.version)))];
    for (const queue of queues) if (queue !== look.queue && (await this.mayHold(this.lookAt(queue), batch))) return;
    store.logger.warn({ batch }, `Unfinished runs of ${pipeline} were not in its queue, and have been queued again.`);
    await listBatch(store, 'runs', batch, header);
    await enqueue(store, queues[0] as string, { batch });
  }

  private async checkAwaited(batch: string, pipeline: string): Promise<void> {
    const { store } = this;
    const look = this.lookAt(queueOf(pipeline));
    // Workers set aside a batch that they cannot read. The damage may be in a record that the waiter has read already.
    look.isAnyAside ??= store.engine.indexes.size('aside').then((size) => size > 0);
    const reread = async (): Promise<unknown> => (await look.isAnyAside) && BatchHistory.read(store, batch);
    await Promise.all([reread(), this.requeueIfLost(batch, pipeline)]);
  }

  private async needsMessage(batch: string, look: Look): Promise<boolean> {
    const { store } = this;
    const last = await store.engine.logs.last(journalLog(batch));
    if (!last) return false;
    const head = headOf(batch, last);
    const { header } = head;
    const date = store.clock.date();
    if (header && isDelayed(store, header)) {
      // Its listing does not say when it is due, as after damage, so every sweep would come here.
      await parkDelayed(store, batch, header);
      return false;
    }
    const wakeAt = head.parked?.until ?? header?.startAt;
    if (wakeAt !== undefined && wakeAt <= date && (await pendingWakes(store))(wakeAt)) return false;
    const isOnItsWay = Math.abs(date - Math.max(header?.at ?? 0, wakeAt ?? 0)) < queuedWithinMs;
    return !isOnItsWay && isUnattended(store, head, look.isAbsent);
  }

  /** Whether the queue has, or may have, a message for the batch. */
  private async mayHold(look: Look, batch: string): Promise<boolean> {
    return !(await look.isEmpty) || (await (look.leased ??= this.leasedIn(look))).has(batch);
  }

  private lookAt(queue: string): Look {
    const { engine, clock } = this.store;
    let look = this.looks.get(queue);
    if (!look || clock.now() > look.until) {
      const isEmpty = engine.queues.depth(queue).then((depth) => depth === 0);
      this.looks.set(
        queue,
        (look = {
          queue,
          isEmpty,
          isAbsent: absenceIn(this.store, { orSilent: true }),
          until: clock.now() + lookHoldsMs,
        }),
      );
    }
    return look;
  }

  /** Very many batches may be leased, so the look holds for as long as they are being read. */
  private async leasedIn(look: Look): Promise<ReadonlySet<string>> {
    const { engine, clock } = this.store;
    const batches = new Set<string>();
    for await (const { bytes } of engine.queues.leased(look.queue)) {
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
