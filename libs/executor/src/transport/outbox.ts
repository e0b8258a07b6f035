import type { Cancel, Clock } from '@spillway/base';

const mostOffers = 128;
const pauseMs = { first: 2, longest: 100 };

export interface Offering<T> {
  next(): T | undefined;
  /** Resolves with whether a worker took it. */
  offer(item: T): Promise<boolean>;
  /** `forMs` is how long no worker has taken anything. */
  refused(item: T, forMs: number): void;
}

/** Offers work as fast as it is taken: more at once while workers accept, one now and then while none does. */
export class Outbox<T> {
  private window = 4;
  private inFlight = 0;
  private pause = 0;
  private refusedSince: number | undefined;
  private cancelPause: Cancel | undefined;
  private isClosed = false;

  constructor(
    private readonly clock: Clock,
    private readonly offering: Offering<T>,
  ) {}

  pump(): void {
    while (!this.cancelPause && !this.isClosed && this.inFlight < this.window) {
      const item = this.offering.next();
      if (item === undefined) return;
      this.inFlight++;
      void this.offering.offer(item).then((isTaken) => this.hear(item, isTaken));
    }
  }

  /** A worker has finished something that it took, so it has room again. */
  hurry(): void {
    this.cancelPause?.();
    this.cancelPause = undefined;
    this.pause = 0;
    this.pump();
  }

  close(): void {
    this.isClosed = true;
    this.cancelPause?.();
  }

  private hear(item: T, isTaken: boolean): void {
    this.inFlight--;
    if (isTaken) {
      [this.window, this.pause, this.refusedSince] = [Math.min(mostOffers, this.window + 1), 0, undefined];
      return this.pump();
    }
    const now = this.clock.now();
    this.window = Math.ceil(this.window / 2);
    this.offering.refused(item, now - (this.refusedSince ??= now));
    if (this.cancelPause || this.isClosed) return;
    this.pause = Math.min(pauseMs.longest, Math.max(pauseMs.first, this.pause * 2));
    this.cancelPause = this.clock.at(now + this.pause, () => {
      this.cancelPause = undefined;
      this.pump();
    });
  }
}
