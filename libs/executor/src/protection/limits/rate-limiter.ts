import { Machine, type Effects, type EventTypeOf } from '@spillway/actors';
import type { RateLimit } from '@spillway/graph';
import type { Cancel } from '@spillway/base';
import { limitChart, type LimitState } from './limit-chart.ts';
import { LimitKeys } from './limit-keys.ts';
import { Permits, type Block } from './permits.ts';
import type { Costs, Demand } from './turns.ts';
import { WaitingCalls, type WaitingCall } from './waiting-calls.ts';
import { RecentCalls } from '../breakers/recent-calls.ts';
import { Alarm, firstAfter, type Dependencies } from '../shared.ts';
import { answerAll, type Waiter } from '../waiter.ts';

/** With no call for this long, it stops keeping spares, and so costs nothing. */
const idleAfterMs = 30_000;
/** After the store has failed, or had no spares to give. */
const askAgainAfterMs = 250;
/** Less is within the limit's margin. After more, the permit has been given out again. */
const [leastLateMs, mostLateMs] = [20, 800];
/** A turn further ahead than this is given up if no call waits for it, or if one that much sooner has come free. */
const farAheadMs = 1000;
/** While it waits for a turn, it looks for a sooner one after this share of the wait, or after `farAheadMs`. */
const reviewShare = 1 / 60;

interface LimitEvent {
  readonly type: EventTypeOf<typeof limitChart.config>;
  readonly now: number;
}

/** One worker's side of a list of rate limits. It reserves permits of them all in blocks, and hands them to its calls in turn. */
export class RateLimiter extends Machine<LimitEvent, LimitState> implements Effects<typeof limitChart.config> {
  private readonly line: WaitingCalls;
  private readonly permits = new Permits();
  private readonly keys: LimitKeys;
  private readonly alarm: Alarm;
  /** The permits that were granted, for calls that are about to be made. */
  private readonly granted = new WeakMap<Waiter, { block: Block; costs: Costs }>();
  private readonly recent = new RecentCalls();
  private lastCallAt = -Infinity;
  /** Cleared when the key had none to spare, until the next call. */
  private wantsSpares = false;
  private sparesAt = 0;
  private reviewAt = Infinity;
  private storeFailedAt: number | undefined;
  private asking: Promise<void> | undefined;
  private isScheduled = false;
  private isClosed = false;

  /** `number` tells it from the worker's other limiters. */
  constructor(
    private readonly dependencies: Dependencies,
    private readonly limits: readonly RateLimit[],
    number = 0,
  ) {
    super(limitChart);
    this.line = new WaitingCalls(dependencies.rankOf, limits.length);
    this.alarm = new Alarm(dependencies.wire.clock, () => this.serve());
    this.keys = new LimitKeys(dependencies, `${dependencies.wire.id}/${number}`, limits, () => {
      this.obeyPause();
      this.serve();
    });
  }

  /** Its calls count as waiting for the key that holds them up. */
  get loads(): { key: string; state: LimitState; waiting: number }[] {
    const { state, line, keys } = this;
    const holding = keys.pausedKeys.length > 0 ? keys.pausedKeys : [keys.tightest];
    return this.limits.map(({ key }) =>
      holding.includes(key)
        ? { key, state, waiting: line.size }
        : { key, state: state === 'throttling' ? 'flowing' : state, waiting: 0 },
    );
  }

  get pausedForMs(): number {
    return this.keys.pausedUntil - this.dependencies.wire.clock.now();
  }

  get waitingFor(): string {
    const { tightest, pausedKeys } = this.keys;
    if (this.state === 'cutOff') return `${named([tightest])}, which cannot reach the store`;
    if (pausedKeys.length > 0) return `${named(pausedKeys)}, which a retryAfterMs has paused`;
    return `its turn under ${named([tightest])}`;
  }

  /** The waiter is granted its permits and a slot together. It must then call `sent`, once its call is on its way. */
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
    const { block, costs } = this.granted.get(waiter) as { block: Block; costs: Costs };
    const sentAt = clock.now();
    clock.soon(() => {
      block.lastLeftAt = clock.now();
      if (--block.leaving === 0) this.serve();
    });
    return () => {
      const now = clock.now();
      const lateMs = this.recent.ended(now - sentAt, now);
      if (lateMs < leastLateMs || now - sentAt > mostLateMs) return;
      this.permits.cameLate(block, costs, sentAt + lateMs);
      this.serveSoon();
    };
  }

  pause(until: number): void {
    this.keys.pause(until);
    this.obeyPause();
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
    this.keys.close();
    await this.asking;
    const now = this.dependencies.wire.clock.now();
    const gaveUp = this.permits.giveUp(now, () => true);
    const hasNews = gaveUp || this.keys.hasPauseToTell || this.permits.hasNews(now);
    if (hasNews && this.storeFailedAt === undefined) await this.ask(this.write(false));
  }

  isUnused({ now }: LimitEvent): boolean {
    return this.line.size === 0 && now >= this.lastCallAt + idleAfterMs;
  }

  isPaused({ now }: LimitEvent): boolean {
    return now < this.keys.pausedUntil;
  }

  isStoreLost(): boolean {
    return this.storeFailedAt !== undefined;
  }

  grantPermits({ now }: LimitEvent): void {
    const { line, permits } = this;
    for (let call = line.next; call; call = line.next) {
      const block = permits.usableAt(now, call.costs);
      if (!block || !call.waiter.takeSlot()) break;
      line.serve(call);
      this.grant(call, block, now);
    }
    this.raise(line.size > 0 ? 'permits.ranOut' : 'line.emptied');
  }

  reservePermits({ now }: LimitEvent): void {
    const { line, permits } = this;
    const mayKeepSpares = this.wantsSpares && now >= this.sparesAt;
    this.settle(now, () =>
      line.size > 0 ? permits.nextTurnAt(now) === Infinity : mayKeepSpares && permits.isRunningLow(now),
    );
    if (!this.asking && now >= Math.max(this.reviewAt, this.mayWriteAt)) void this.ask(this.review(now));
  }

  returnPermits({ now }: LimitEvent): void {
    this.settle(now, () => false);
  }

  refuseUrgentCalls({ now }: LimitEvent): void {
    if (this.permits.nextTurnAt(now) === Infinity) answerAll(this.line.urgent, 'refused');
  }

  setAlarm({ now }: LimitEvent): void {
    const { permits, keys, mayWriteAt, sparesAt, reviewAt, lastCallAt } = this;
    const times = [
      permits.nextChangeAfter(now),
      keys.pausedUntil,
      mayWriteAt,
      sparesAt,
      reviewAt,
      lastCallAt + idleAfterMs,
    ];
    this.alarm.set(firstAfter(now, times), this.line.size > 0);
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

  private grant({ waiter, costs }: WaitingCall, block: Block, now: number): void {
    block.use(costs);
    this.recent.began(now);
    this.lastCallAt = now;
    this.wantsSpares = true;
    this.granted.set(waiter, { block, costs });
    waiter.answer('granted');
  }

  private obeyPause(): void {
    const { pausedForMs } = this;
    if (pausedForMs <= 0) return;
    this.raise('key.paused');
    for (const waiter of this.line.urgent) if (waiter.isTooLong?.(pausedForMs)) waiter.answer('reconsider');
  }

  private get mayWriteAt(): number {
    return (this.storeFailedAt ?? -Infinity) + askAgainAfterMs;
  }

  private readonly demand = (): Demand => {
    const { line, permits, recent, dependencies } = this;
    line.promise();
    const now = dependencies.wire.clock.now();
    return {
      waiting: line.size,
      recent: recent.perSecond(now),
      holdMs: permits.holdMs,
      upcoming: () => line.upcoming(),
    };
  };

  /** Tells the store what became of its permits, and asks for more if it `isShort`. */
  private settle(now: number, isShort: () => boolean): void {
    const { line, permits, keys } = this;
    if (this.asking || now < this.mayWriteAt) return;
    const { next } = line;
    // A turn far ahead that nobody here waits for would hold up every worker behind it.
    const isUseless = (block: Block): boolean => (next ? !block.covers(next.costs) : block.from > now + farAheadMs);
    const gaveUp = permits.giveUp(now, (block) => block.until <= keys.pausedUntil || isUseless(block));
    const wantsMore = isShort() && !permits.isLeaving;
    if (wantsMore || gaveUp || keys.hasPauseToTell || permits.hasNews(now)) void this.ask(this.write(wantsMore));
  }

  private ask(request: Promise<void>): Promise<void> {
    const answered = (): void => void (this.storeFailedAt = undefined);
    const failed = (error: unknown): void => {
      this.storeFailedAt = this.dependencies.wire.clock.now();
      this.keys.warn(error);
      this.raise('store.lost');
    };
    return (this.asking = request.then(answered, failed).then(() => {
      this.asking = undefined;
      this.obeyPause();
      this.serve();
    }));
  }

  private async write(wantsMore: boolean): Promise<void> {
    const { line, permits } = this;
    const { clock } = this.dependencies.wire;
    const spent = permits.takeSpent(clock.now(), line.size > 0);
    const block = await this.keys.write(spent, wantsMore ? this.demand : undefined);
    if (block) permits.add(block);
    else if (wantsMore) [this.wantsSpares, this.sparesAt] = [false, clock.now() + askAgainAfterMs];
    this.planReview(clock.now());
  }

  /** Its turn was set by what others had reserved, and they may have used less. */
  private async review(now: number): Promise<void> {
    const { permits } = this;
    const { clock } = this.dependencies.wire;
    this.planReview(now);
    if (this.reviewAt === Infinity) return;
    const sooner = await this.keys.turnWithout(permits.liveAt(now), this.demand);
    permits.giveUp(clock.now(), ({ from }) => from > sooner + farAheadMs);
  }

  private planReview(now: number): void {
    const waitMs = this.permits.nextTurnAt(now) - now;
    this.reviewAt = waitMs > 2 * farAheadMs ? now + Math.max(farAheadMs, waitMs * reviewShare) : Infinity;
  }
}

function named(keys: readonly string[]): string {
  return `the rate limit${keys.length > 1 ? 's' : ''} ${keys.map((key) => `'${key}'`).join(' and ')}`;
}
