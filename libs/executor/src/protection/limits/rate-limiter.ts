import { guardCharts, type LimitState } from '@spillway/actors';
import type { RateLimit } from '@spillway/graph';
import type { Cancel } from '@spillway/base';
import { FairLine } from '../fair-line.ts';
import { blankLimit, paused, reserved, retimed, settled, type LimitBook } from './limit-book.ts';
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

/** One worker's side of a rate limit. It reserves permits in blocks, and hands them to its calls in turn. */
export class RateLimiter {
  state: LimitState = 'idle';
  readonly line = new FairLine();
  private readonly permits = new Permits();
  private readonly shared: SharedKey<LimitBook, { pausedForMs: number }>;
  private readonly alarm: Alarm;
  /** Blocks whose permits were granted, for calls that are about to be made. */
  private readonly granted = new WeakMap<Waiter, Block>();
  private lastEvent = 'calls.ceased';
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
    this.alarm = new Alarm(dependencies.wire.clock, () => this.serve());
    const hear = ({ pausedForMs }: { pausedForMs: number }): void => {
      this.pausedUntil = Math.max(this.pausedUntil, dependencies.wire.clock.now() + pausedForMs);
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
    const leave = this.line.add(waiter);
    this.serveSoon();
    return () => {
      leave();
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
    this.pausedUntil = until;
    this.hasPauseToTell = true;
    this.serve();
  }

  /** Lets through the calls that may go, and sees to permits for the rest. */
  serve(): void {
    if (this.isClosed) return;
    const { line, permits } = this;
    const now = this.dependencies.wire.clock.now();
    while (line.size > 0 && now >= this.pausedUntil) {
      const [block, waiter] = [permits.usableAt(now), line.next as Waiter];
      if (!block || !waiter.takeSlot()) break;
      this.grant(waiter, block, now);
    }
    const isIdle = line.size === 0 && now >= this.lastCallAt + idleAfterMs;
    const writeAt = this.storeFailedAt === undefined ? now : this.storeFailedAt + askAgainAfterMs;
    if (!this.writing && now >= writeAt) this.restock(now, isIdle);
    this.enter(this.eventAt(now, isIdle));
    const times = [
      permits.nextChangeAfter(now),
      this.pausedUntil,
      writeAt,
      this.sparesAt,
      this.lastCallAt + idleAfterMs,
    ];
    this.alarm.set(Math.min(...times.filter((time) => time > now)), line.size > 0);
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
    this.line.served(waiter);
    waiter.answer('granted');
  }

  private restock(now: number, isIdle: boolean): void {
    const { line, permits, pausedUntil } = this;
    // A turn far ahead that nobody here waits for would hold up every worker behind it.
    const gaveUp = permits.giveUp(now, ({ from, until }) => until <= pausedUntil || (!line.size && from > now + 1000));
    const mayKeepSpares = this.wantsSpares && !isIdle && now >= this.sparesAt;
    const isShort = line.size > 0 ? !permits.hasAny(now) : mayKeepSpares && permits.isRunningLow(now);
    const wantsMore = isShort && !permits.isLeaving && now >= pausedUntil;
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
      this.pausedUntil = Math.max(this.pausedUntil, value.pausedUntil);
      this.storeFailedAt = undefined;
    } catch (error) {
      this.storeFailedAt = clock.now();
      this.hasPauseToTell ||= hasPauseToTell && this.pausedUntil > clock.now();
      this.shared.warn(error, 'it gives no new permits');
      if (!permits.hasAny(clock.now())) answerAll(line.urgentWaiters, 'refused');
    }
  }

  private eventAt(now: number, isIdle: boolean): string {
    if (now < this.pausedUntil) return 'key.paused';
    if (isIdle) return 'calls.ceased';
    if (this.storeFailedAt !== undefined) return 'store.lost';
    return this.line.size > 0 ? 'permits.ranOut' : 'line.emptied';
  }

  private enter(event: string): void {
    const before = this.state;
    if (event !== this.lastEvent) this.state = guardCharts.rateLimit.next(before, event) as LimitState;
    this.lastEvent = event;
    if (this.state !== 'idle' || before !== 'idle') this.dependencies.changed();
  }
}
