import { setMaxListeners } from 'node:events';
import type { ServerResponse } from 'node:http';
import { HttpError } from '../errors/errors.ts';
import { whenClosed } from '../response-close.ts';

export interface Limits {
  /** Default 8 MiB. */
  readonly maxBodyBytes?: number | undefined;
  /** In flight in each of the lanes `runs` and `others`. Default 1024. */
  readonly maxRequests?: number | undefined;
  /** Default 128. */
  readonly maxStreams?: number | undefined;
}

/** Each has its own limit, so that callers who wait for slow runs cannot lock out the operator who looks into why. */
export type Lane = 'runs' | 'streams' | 'others';

const names: Readonly<Record<Lane, string>> = {
  runs: 'requests for runs (--max-requests)',
  streams: 'event streams (--max-streams)',
  others: 'requests (--max-requests)',
};

/** Counts the requests in flight, refuses those past the limit, and lets them finish at the end. */
export class Traffic {
  private readonly limits: Readonly<Record<Lane, number>>;
  private readonly inFlight: Record<Lane, number> = { runs: 0, streams: 0, others: 0 };
  private readonly stop = new AbortController();
  private onIdle: (() => void) | undefined;
  /** Aborts when the drain begins. */
  readonly stopping = this.stop.signal;

  constructor({ maxRequests = 1024, maxStreams = 128 }: Limits) {
    this.limits = { runs: maxRequests, streams: maxStreams, others: maxRequests };
    setMaxListeners(0, this.stopping);
  }

  checkOpen(): void {
    if (this.stopping.aborted) throw new HttpError('closed', 'This server is shutting down. Try again.');
  }

  /** Holds a place until `response` closes. */
  admit(lane: Lane, response: ServerResponse): void {
    this.checkOpen();
    if (this.inFlight[lane] >= this.limits[lane]) {
      throw new HttpError(
        'overloaded',
        `This server is at its limit of ${this.limits[lane]} ${names[lane]}. Try again.`,
      );
    }
    this.inFlight[lane]++;
    whenClosed(response, () => {
      this.inFlight[lane]--;
      if (this.onIdle && this.isIdle()) this.onIdle();
    });
  }

  /** Whether any lane has no place left. */
  isCrowded(): boolean {
    return (Object.keys(names) as Lane[]).some((lane) => this.inFlight[lane] >= this.limits[lane]);
  }

  /** Refuses new requests, and resolves when those in flight have been answered, or after `withinMs`. */
  async drain(withinMs: number): Promise<void> {
    this.stop.abort();
    if (this.isIdle()) return;
    let timer: NodeJS.Timeout | undefined;
    await new Promise<void>((resolve) => (timer = setTimeout((this.onIdle = resolve), withinMs)));
    clearTimeout(timer);
  }

  private isIdle(): boolean {
    return Object.values(this.inFlight).every((count) => count === 0);
  }
}
