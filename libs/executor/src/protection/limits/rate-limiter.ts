import { Machine, type Effects, type EventTypeOf } from '@spillway/actors';
import type { RateLimit } from '@spillway/graph';
import type { Cancel } from '@spillway/base';
import { Line } from '../../scheduler/line.ts';
import type { Claim } from '../../scheduler/run-share.ts';
import { blankLimit, paused, reserved, retimed, settled, type LimitBook } from './limit-book.ts';
import { limitChart, type LimitState } from './limit-chart.ts';
import { Permits, type Block } from './permits.ts';
import { RecentCalls } from '../breakers/recent-calls.ts';
import { Alarm, SharedKey, type Dependencies } from '../shared.ts';
import { answerAll, type Waiter } from '../waiter.ts';

/** With no call for this long, it stops keeping spares, and so costs nothing. */
const idleAfterMs = 30_000;
/** After the store has failed, or had no spares to give. */
const askAgainAfterMs = 250;
/** Less is within the limit's margin. After more, the permit has been given out again. */
const [leastLateMs, mostLateMs] = [20, 800];

interface WaitingCall extends Claim {
  readonly waiter: Waiter;
}

interface LimitEvent {
  readonly type: EventTypeOf<typeof limitChart.config>;
  readonly now: number;
}

/** One worker's side of a rate limit. It reserves permits in blocks, and hands them to its calls in turn. */
export class RateLimiter extends Machine<LimitEvent, LimitState> implements Effects<typeof limitChart.config> {
  readonly line: Line<WaitingCall>;
  private readonly urgent = new Set<Waiter>();
  private readonly permits = new Permits();
  private readonly shared: SharedKey<LimitBook, { pausedForMs: number }>;
  private readonly alarm: Alarm;
  /** Blocks whose permits were granted, for calls that are about to be made. */
  private readonly granted = new WeakMap<Waiter, Block>();
  private pausedUntil = 0;
  private hasPauseToTell = false;
  private readonly recent = new RecentCalls();
  private lastCallAt = -Infinity;
  /** Cleared when the key had none to spare, until the next call. */
  private wantsSpares = false;
  private sparesAt = 0;
  private storeFailedAt: number | undefined;
  private writes = 0;
  private writing: Promise<void> | undefined;
  private isScheduled = false;
  private isClosed = false;

  constructor(
    private readonly dependencies: Dependencies,
    readonly limit: RateLimit,
  ) {
    super(limitChart);
    // Urgent calls get every other permit.
    this.line = new Line(dependencies.rankOf, 1);
    this.alarm = new Alarm(dependencies.wire.clock, () => this.serve());
    const hear = ({ pausedForMs }: { pausedForMs: number }): void => {
      this.pauseUntil(dependencies.wire.clock.now() + pausedForMs);
      this.serve();
    };
    this.shared = new SharedKey(dependencies, { kind: 'rateLimit', key: limit.key }, blankLimit, hear, retimed);
  }

  get waitingFor(): string {
    const name = `the rate limit '${this.limit.key}'`;
    if (this.state === 'cutOff') return `${name}, which cannot reach the store`;
    return this.state === 'paused' ? `${name}, which a retryAfterMs has paused` : `its turn under ${name}`;
  }

  /** The waiter is granted a permit and a slot together. It must then call `sent`, once its call is on its way. */
  join(waiter: Waiter): Cancel {
    const call: WaitingCall = { task: waiter.task, isOnline: waiter.isUrgent, waiter };
    this.line.add(call, true);
    if (waiter.isUrgent) this.urgent.add(waiter);
    this.serveSoon();
    return () => {
      this.line.leave(call);
      this.urgent.delete(waiter);
      this.serveSoon();
    };
  }

  /**
   * The permit rests from when I/O has had its turn, so a call that was held up in this process still counts in its second.
   * Returns what to call when the call ends. One that was unusually slow, as on a new connection, may have reached the
   * service late, so its permit rests that much longer.
   */
  sent(waiter: Waiter): () => void {
    const { clock } = this.dependencies.wire;
    const block = this.granted.get(waiter) as Block;
    const sentAt = clock.now();
    clock.soon(() => {
      block.lastLeftAt = clock.now();
      if (--block.leaving === 0) this.serve();
    });
    return () => {
      const now = clock.now();
      const lateMs = this.recent.ended(now - sentAt, now);
      if (lateMs < leastLateMs || now - sentAt > mostLateMs) return;
      this.permits.cameLate(block, sentAt + lateMs);
      this.serveSoon();
    };
  }

  pause(until: number): void {
    if (until <= this.pausedUntil) return;
    this.pauseUntil(until);
    this.hasPauseToTell = true;
    this.serve();
  }

  /** Lets through the calls that may go, and sees to permits for the rest. */
  serve(): void {
    if (this.isClosed) return;
    const before = this.state;
    this.raise('limit.woken');
    if (this.state !== 'idle' || before !== 'idle') this.dependencies.changed();
  }

  /** Gives back the permits that it has not used. */
  async close(): Promise<void> {
    this.isClosed = true;
    this.alarm.set(Infinity);
    this.shared.close();
    await this.writing;
    const gaveUp = this.permits.giveUp(this.dependencies.wire.clock.now(), () => true);
    if ((gaveUp || this.hasPauseToTell) && this.storeFailedAt === undefined) await this.write(false);
  }

  isUnused({ now }: LimitEvent): boolean {
    return this.line.size === 0 && now >= this.lastCallAt + idleAfterMs;
  }

  isPaused({ now }: LimitEvent): boolean {
    return now < this.pausedUntil;
  }

  isStoreLost(): boolean {
    return this.storeFailedAt !== undefined;
  }

  grantPermits({ now }: LimitEvent): void {
    const { line, permits } = this;
    while (line.size > 0) {
      const [block, call] = [permits.usableAt(now), line.next as WaitingCall];
      if (!block || !call.waiter.takeSlot()) break;
      if (line.next === call) line.take();
      this.grant(call.waiter, block, now);
    }
    this.raise(line.size > 0 ? 'permits.ranOut' : 'line.emptied');
  }

  reservePermits({ now }: LimitEvent): void {
    const { line, permits } = this;
    const mayKeepSpares = this.wantsSpares && now >= this.sparesAt;
    this.settle(now, () => (line.size > 0 ? !permits.hasAny(now) : mayKeepSpares && permits.isRunningLow(now)));
  }

  returnPermits({ now }: LimitEvent): void {
    this.settle(now, () => false);
  }

  refuseUrgentCalls({ now }: LimitEvent): void {
    if (!this.permits.hasAny(now)) answerAll(this.urgent, 'refused');
  }

  setAlarm({ now }: LimitEvent): void {
    const { permits, pausedUntil, mayWriteAt, sparesAt, lastCallAt } = this;
    const times = [permits.nextChangeAfter(now), pausedUntil, mayWriteAt, sparesAt, lastCallAt + idleAfterMs];
    this.alarm.set(Math.min(...times.filter((time) => time > now)), this.line.size > 0);
  }

  private raise(type: LimitEvent['type']): void {
    this.handle({ type, now: this.dependencies.wire.clock.now() });
  }

  private serveSoon(): void {
    if (this.isScheduled) return;
    this.isScheduled = true;
    queueMicrotask(() => {
      this.isScheduled = false;
      this.serve();
    });
  }

  private grant(waiter: Waiter, block: Block, now: number): void {
    block.used++;
    block.leaving++;
    this.recent.began(now);
    this.lastCallAt = now;
    this.wantsSpares = true;
    this.granted.set(waiter, block);
    waiter.answer('granted');
  }

  private pauseUntil(until: number): void {
    this.pausedUntil = Math.max(this.pausedUntil, until);
    if (until > this.dependencies.wire.clock.now()) this.raise('key.paused');
  }

  private get mayWriteAt(): number {
    return (this.storeFailedAt ?? -Infinity) + askAgainAfterMs;
  }

  /** Tells the store what became of its permits, and asks for more if it `isShort`. */
  private settle(now: number, isShort: () => boolean): void {
    const { line, permits, pausedUntil } = this;
    if (this.writing || now < this.mayWriteAt) return;
    // A turn far ahead that nobody here waits for would hold up every worker behind it.
    const gaveUp = permits.giveUp(now, ({ from, until }) => until <= pausedUntil || (!line.size && from > now + 1000));
    const wantsMore = isShort() && !permits.isLeaving;
    if (!wantsMore && !gaveUp && !this.hasPauseToTell && !permits.hasCorrections) return;
    this.writing = this.write(wantsMore).then(() => {
      this.writing = undefined;
      this.serve();
    });
  }

  private async write(wantsMore: boolean): Promise<void> {
    const { line, permits, hasPauseToTell } = this;
    const { id: worker, clock } = this.dependencies.wire;
    const id = `${worker}/${++this.writes}`;
    const spent = permits.takeSpent(clock.now(), line.size > 0);
    this.hasPauseToTell = false;
    if (hasPauseToTell) this.shared.tell({ pausedForMs: this.pausedUntil - clock.now() });
    try {
      const { value } = await this.shared.register.update((stored) => {
        const now = clock.now();
        const book = paused(settled(stored, spent), this.pausedUntil);
        if (!wantsMore || book.pausedUntil > now) return book;
        const demand = { id, waiting: line.size, recent: this.recent.perSecond(now), holdMs: permits.holdMs };
        return reserved(book, { ...demand, perSecond: this.limit.perSecond }, now);
      });
      const grant = value.grants.find((each) => each.id === id);
      if (grant) permits.add(grant);
      else if (wantsMore) [this.wantsSpares, this.sparesAt] = [false, clock.now() + askAgainAfterMs];
      this.pauseUntil(value.pausedUntil);
      this.storeFailedAt = undefined;
    } catch (error) {
      this.storeFailedAt = clock.now();
      this.hasPauseToTell ||= hasPauseToTell && this.pausedUntil > clock.now();
      this.shared.warn(error, 'it gives no new permits');
      this.raise('store.lost');
    }
  }
}
