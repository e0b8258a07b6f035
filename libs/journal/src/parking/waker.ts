import type { Cancel, SteadyClock } from '@spillway/base';
import type { Subscription } from '@spillway/engine';
import { receiving } from '@spillway/executor';
import type { Store } from '../store.ts';
import { openSlot } from './open-slot.ts';
import { announce, anyQueue, changeTimetable, dueAt, outlookOf, queuesOf, timetableSubject } from './timetable.ts';
import type { Opening, Outlook } from './timetable.ts';

/** A slot whose worker has died is opened again after this long. */
const claimMs = 2000;
/** Renews claims, and notices that the store's clock has been set forward. Without claims, it does not touch the store. */
const tickMs = 500;
/** Changes of the timetable are announced, so it is read unasked only in case one was missed. */
const rereadMs = 10_000;
/** Wakes that are closer together than this may be queued together, so that a busy slot is not rewritten for each. */
const reopenMs = 100;
const retryMs = 500;
const slotsAtOnce = 8;

/**
 * Wakes parked batches when they are due. Every worker has one, and any of them serves every pipeline, since queueing a batch
 * takes none of its code. It holds one timer, and only the wakes that it is dealing with.
 */
export class Waker {
  /** The slots that it has open. */
  private readonly open = new Map<number, { readonly id: string; readonly closed: Promise<void> }>();
  private readonly stopping = new AbortController();
  private subscriptions: Subscription[] = [];
  /** Its changes of the timetable, one after another. */
  private changes: Promise<void> = Promise.resolve();
  private nextLook: Promise<void> | undefined;
  private alarm: { readonly date: number; readonly keepAlive: boolean; readonly cancel: Cancel } | undefined;
  /** Of the timetable as it last saw it. */
  private awaitedQueues: readonly string[] = [anyQueue];
  private cancelTick: Cancel | undefined;
  private lookedAt = -Infinity;
  private lastWarning: string | undefined;

  /**
   * Waiting for a run on one of the worker's own `queues` is work, unlike the store's polling. So it keeps the process alive, and
   * a test's virtual time leaps to the timers of `timers`.
   */
  constructor(
    private readonly store: Store,
    private readonly timers: SteadyClock,
    private readonly queues: readonly string[] = [],
  ) {}

  /** How many slots it has open. */
  get size(): number {
    return this.open.size;
  }

  /** Whether it knows of nothing to wake, now or later. */
  async awaitsNothing(): Promise<boolean> {
    await this.changes;
    return this.open.size === 0 && !this.alarm && !this.nextLook;
  }

  /** Resolves once it has begun on what is due. */
  async start(): Promise<void> {
    const { engine, logger } = this.store;
    const hear = receiving(logger, (message) => this.lookBy(message as Outlook));
    this.subscriptions = [engine.bus.subscribe(timetableSubject, hear), engine.onReconnect(() => void this.look())];
    this.tick();
    await this.look();
  }

  /** Leaves what it has not finished to the other workers. */
  async stop(): Promise<void> {
    this.stopping.abort();
    for (const subscription of this.subscriptions) subscription.stop();
    this.alarm?.cancel();
    this.cancelTick?.();
    await this.changes;
    await Promise.all([...this.open.values()].map(({ closed }) => closed));
  }

  private tick(): void {
    const { clock } = this.store;
    const check = (): void => {
      const isDue = (this.alarm?.date ?? Infinity) <= clock.date() || clock.now() - this.lookedAt >= rereadMs;
      if (isDue || this.open.size > 0) void this.look();
      this.tick();
    };
    this.cancelTick = clock.at(clock.now() + tickMs, check, { keepAlive: false });
  }

  private lookBy({ at, queues }: Outlook): void {
    const { alarm, store } = this;
    this.awaitedQueues = queues;
    const date = Math.min(at, alarm?.date ?? Infinity);
    const isOwn = store.engine.clustered || queues.some((queue) => queue === anyQueue || this.queues.includes(queue));
    const keepAlive = isOwn || alarm?.keepAlive === true;
    if (this.stopping.signal.aborted || date === Infinity) return;
    if (date === alarm?.date && keepAlive === alarm.keepAlive) return;
    alarm?.cancel();
    const time = this.timers.now() + date - store.clock.date();
    this.alarm = { date, keepAlive, cancel: this.timers.at(time, () => void this.look(), { keepAlive }) };
  }

  private look(): Promise<void> {
    return (this.nextLook ??= this.inTurn(async () => {
      const wasAwaited = (this.alarm?.date ?? Infinity) <= this.store.clock.date();
      this.alarm?.cancel();
      this.alarm = this.nextLook = undefined;
      this.lookedAt = this.store.clock.now();
      if (this.stopping.signal.aborted) return;
      // The store's clock may just have been set back.
      if (wasAwaited) await this.store.engine.clock.check();
      await this.claimWhatIsDue();
    }));
  }

  private async claimWhatIsDue(): Promise<void> {
    const { store, open } = this;
    const id = store.uniqueId();
    const timetable = await changeTimetable(store, (current) => {
      const date = store.clock.date();
      const term = { from: date, until: date + claimMs };
      let [room, isChanged] = [slotsAtOnce - open.size, false];
      // The narrowest first, since their wakes are the nearest.
      for (const [slot, opening] of [...current].sort(([a], [b]) => a - b)) {
        const { claim } = opening;
        if (claim && claim.id === open.get(slot)?.id) {
          if (Math.abs(date - claim.from) < tickMs) continue;
          current.set(slot, { ...opening, claim: { ...claim, ...term } });
        } else if (!open.has(slot) && dueAt(opening, date) <= date && room-- > 0) {
          current.set(slot, { claim: { id, ...term, queues: queuesOf(opening) } });
        } else continue;
        isChanged = true;
      }
      return isChanged;
    });
    const others: Opening[] = [];
    for (const [slot, opening] of timetable) {
      if (opening.claim?.id === id) open.set(slot, { id, closed: this.serve(slot, id) });
      else if (!open.has(slot)) others.push(opening);
    }
    // Otherwise it looks again when it closes a slot.
    if (open.size < slotsAtOnce) this.lookBy(outlookOf(others, store.clock.date()));
  }

  private async serve(slot: number, id: string): Promise<void> {
    const { store, stopping } = this;
    const openedAt = store.clock.date();
    const isDone = await openSlot(store, slot, stopping.signal).catch((error: unknown) => this.warn(error));
    await this.inTurn(async () => {
      this.open.delete(slot);
      const timetable = await changeTimetable(store, (current) => {
        const opening = current.get(slot) ?? {};
        const { at, claim } = opening;
        const queues = isDone ? opening.queues : queuesOf(opening);
        if (claim?.id !== id) return false;
        if (!isDone) current.set(slot, { at: Math.min(at ?? Infinity, store.clock.date() + retryMs), queues });
        else if (at === undefined) current.delete(slot);
        else current.set(slot, { at: Math.max(at, Math.min(openedAt, store.clock.date()) + reopenMs), queues });
        return true;
      });
      if (isDone) this.lastWarning = undefined;
      announce(store, timetable);
      this.lookBy(outlookOf([...timetable.values()], store.clock.date()));
    });
  }

  /** Never rejects: after a failure it looks again. */
  private inTurn(change: () => Promise<void>): Promise<void> {
    return (this.changes = this.changes.then(change).catch((error: unknown) => {
      this.warn(error);
      this.lookBy({ at: this.store.clock.date() + retryMs, queues: this.awaitedQueues });
    }));
  }

  /** An outage fails every try in the same way. */
  private warn(error: unknown): undefined {
    const { message } = error as Error;
    if (this.stopping.signal.aborted || message === this.lastWarning) return;
    this.lastWarning = message;
    this.store.logger.warn({}, `Waiting runs cannot be woken for now. ${message}`);
  }
}
