import type { Random } from '@spillway/policy';
import type { Cancel, Clock } from '@spillway/base';
import { encodeMessage, type Subscription } from '@spillway/engine';
import type { RankOf } from '../scheduler/run-share.ts';
import { receiving, type Wire } from '../transport/peer-watch.ts';
import { Register, type Retime } from './register.ts';

const warnEveryMs = 10_000;

/** What becomes of calls: a limit permits them and they spend their cost, a breaker refuses them, or they may be hedged, are, and lose to the hedge. */
export type ProtectionEvent = 'permitted' | 'spent' | 'refused' | 'hedgeable' | 'hedged' | 'hedgeWon';

/** `name` is the key of the limit or the breaker, or else of the node. */
export type Count = (pipeline: string, event: ProtectionEvent, name: string, amount?: number) => void;

/** What the limits and breakers of one worker have in common. */
export interface Dependencies {
  readonly wire: Wire;
  readonly random: Random;
  readonly count: Count;
  readonly rankOf: RankOf;
  /** Says that what it would report has changed. */
  changed(): void;
}

export type GuardKind = 'rateLimit' | 'breaker';

export function guardName(kind: GuardKind, key: string): string {
  return `protection/${kind}/${key}`;
}

/** One key's value in the store, and the news that its workers send each other. News may be lost; the store decides. */
export class SharedKey<T, News extends object> {
  readonly register: Register<T>;
  private readonly subject: string;
  private readonly subscription: Subscription;
  private warnedAt = -Infinity;

  constructor(
    private readonly dependencies: Dependencies,
    private readonly name: { readonly kind: GuardKind; readonly key: string },
    blank: T,
    hear: (news: News) => void,
    retime?: Retime<T>,
  ) {
    const { engine, clock, logger } = dependencies.wire;
    this.subject = guardName(name.kind, name.key);
    this.register = new Register(
      { logs: engine.logs, clock, logger, random: dependencies.random },
      this.subject,
      blank,
      retime,
    );
    const receive = receiving(logger, (news) => hear(news as News));
    this.subscription = engine.bus.subscribe(this.subject, receive);
  }

  tell(news: News): void {
    this.dependencies.wire.engine.bus.broadcast(this.subject, encodeMessage(news));
  }

  warn(error: unknown, consequence: string): void {
    const { clock, logger } = this.dependencies.wire;
    if (clock.now() - this.warnedAt < warnEveryMs) return;
    this.warnedAt = clock.now();
    const { kind, key } = this.name;
    logger.warn({ key }, `The ${kind} '${key}' cannot use the store, so ${consequence}. ${(error as Error).message}`);
  }

  close(): void {
    this.subscription.stop();
  }
}

/** Infinity if all the times have come. */
export function firstAfter(now: number, times: readonly number[]): number {
  let first = Infinity;
  for (const time of times) if (time > now && time < first) first = time;
  return first;
}

/** One timer that can be moved. Setting it to the time that it has costs nothing. */
export class Alarm {
  private time = Infinity;
  private keepsAlive = false;
  private cancel: Cancel | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly ring: () => void,
  ) {}

  set(time: number, keepAlive = true): void {
    if (time === this.time && keepAlive === this.keepsAlive) return;
    this.cancel?.();
    [this.time, this.keepsAlive] = [time, keepAlive];
    const ring = (): void => {
      this.time = Infinity;
      this.ring();
    };
    this.cancel = time < Infinity ? this.clock.at(time, ring, { keepAlive }) : undefined;
  }
}
