import type { RunEnd } from '@spillway/actors';
import { receiving } from '@spillway/executor';
import { BatchHistory, LostBatches, type Store } from '@spillway/journal';
import { addTo, UsageError, type Cancel } from '@spillway/base';
import { encodeMessage, isEngineError, type Subscription } from '@spillway/engine';
import { runIdOf, type RunAddress } from '@spillway/history';
import { endFromWire, endIn, endToWire, type WireEnd } from './run-ends.ts';
import { Waiters, type Waiter } from './waiters.ts';

const tickMs = 50;
/** A submitter is told of the end, and reads the journal only in case that message is lost. Anyone else must read it. */
const pollMs = {
  told: { first: 1000, longest: 5000 },
  untold: { first: 100, longest: 250 },
  asked: { first: 4, longest: 250 },
};

interface Awaited {
  readonly batch: string;
  readonly waiters: Waiters;
  pace: { first: number; longest: number };
  pause: number;
  pollAt: number;
  polledAt?: number;
  doubt?: ReturnType<LostBatches['doubter']>;
  /** Set while a run that is waited for may have ended before the wait began. */
  mayHaveEnded?: boolean;
  history?: BatchHistory | undefined;
  /** Set if the wait has lasted through a reconnection. */
  hasReconnected?: boolean;
}

/** Runs of one batch, and how each ended. */
interface Ends {
  readonly batch: string;
  readonly runs: number[];
  readonly ends: WireEnd[];
}

export function unknownRun(id: string): UsageError {
  return new UsageError(
    `There is no run '${id}' here. Check the id, and the directory, server and namespace; ended runs are not kept for ever.`,
    { code: 'notFound' },
  );
}

function lostRun(id: string): UsageError {
  return new UsageError(
    `Run '${id}' is not in the store after a reconnection. The servers have come back empty or with older data, or the run has ended and been removed meanwhile. Submit it again if it is still needed.`,
    { code: 'notFound' },
  );
}

export function closedError(): UsageError {
  return new UsageError('The runtime is closed. A durable run goes on when a worker with its pipeline is next open.', {
    code: 'closed',
  });
}

/** Gets the ends of durable runs to whoever waits for them. */
export class Results {
  /** Whether this process supervises the batch, and so will hear of its ends at first hand. */
  isLocal: (batch: string) => boolean = () => false;
  private readonly awaited = new Map<string, Awaited>();
  private readonly outgoing = new Map<string, Ends[]>();
  /** The last of those. A batch has one submitter. */
  private latest: Ends | undefined;
  private readonly subscription: Subscription;
  private cancelTick: Cancel | undefined;
  private isClosed = false;

  constructor(
    private readonly store: Store,
    private readonly id: string,
  ) {
    const receive = receiving(store.logger, (message) => {
      for (const { batch, runs, ends } of message as Ends[])
        runs.forEach((run, at) => this.settle(batch, run, endFromWire(ends[at] as WireEnd, store.blobs)));
    });
    this.subscription = store.engine.bus.subscribe(`ends/${id}`, receive);
    store.engine.onReconnect(() => this.startAfresh());
  }

  /** If `signal` aborts, it rejects with the reason and stops looking. */
  wait(address: RunAddress, signal?: AbortSignal): Promise<RunEnd> {
    let giveUp: () => void;
    return new Promise<RunEnd>((resolve, reject) => {
      signal?.throwIfAborted();
      const waiter: Waiter = { resolve, reject };
      giveUp = (): void => {
        const waiters = this.awaited.get(address.batch)?.waiters;
        waiters?.remove(address.run, waiter);
        if (waiters?.size === 0) this.awaited.delete(address.batch);
        waiter.reject(signal?.reason);
      };
      signal?.addEventListener('abort', giveUp);
      this.tell(waiter, address);
    }).finally(() => signal?.removeEventListener('abort', giveUp));
  }

  /** `submitted` is for the process that is submitting the run: it resolves with whether that made a new one. */
  tell(waiter: Waiter, { batch, run }: RunAddress, submitted?: Promise<boolean>): void {
    if (this.isClosed) return waiter.reject(closedError());
    const awaited = this.awaited.get(batch) ?? this.await(batch, submitted);
    const isPolling = awaited.waiters.size > 0 && awaited.pollAt === Infinity;
    awaited.waiters.add(run, waiter);
    if (submitted) return;
    Object.assign(awaited, { pace: pollMs.asked, pause: 0, mayHaveEnded: true });
    if (!isPolling) void this.poll(awaited);
  }

  /** Called by the run's supervisor. The ends of one tick go to each submitter in one message. */
  announce(batch: string, run: number, end: RunEnd, replyTo: string): void {
    this.settle(batch, run, end);
    if (replyTo === this.id || end.revision > 1 || !this.store.engine.clustered) return;
    if (this.outgoing.size === 0) queueMicrotask(this.send);
    if (this.latest?.batch !== batch) addTo(this.outgoing, replyTo, (this.latest = { batch, runs: [], ends: [] }));
    this.latest.runs.push(run);
    this.latest.ends.push(endToWire(end));
  }

  /** For when this process knows that a run has ended, which no supervisor may have been there to tell. */
  lookAgain({ batch }: RunAddress): void {
    const awaited = this.awaited.get(batch);
    if (awaited && awaited.pollAt < Infinity) void this.poll(awaited);
  }

  close(): void {
    this.isClosed = true;
    this.cancelTick?.();
    this.subscription.stop();
    for (const awaited of this.awaited.values()) this.fail(awaited, closedError());
  }

  /** Word of an end may have been missed, and what has been read of a journal may no longer be in it. */
  private startAfresh(): void {
    for (const awaited of this.awaited.values()) {
      Object.assign(awaited, { history: undefined, mayHaveEnded: true, hasReconnected: true });
      if (awaited.pollAt < Infinity) awaited.pollAt = -Infinity;
    }
  }

  private readonly send = (): void => {
    for (const [replyTo, ends] of this.outgoing) this.store.engine.bus.publish(`ends/${replyTo}`, encodeMessage(ends));
    this.outgoing.clear();
    this.latest = undefined;
  };

  private await(batch: string, submitted: Promise<boolean> | undefined): Awaited {
    const awaited: Awaited = { batch, waiters: new Waiters(), pace: pollMs.untold, pause: 0, pollAt: Infinity };
    this.awaited.set(batch, awaited);
    submitted?.then(
      (isNew) => {
        if (!isNew) return this.poll(awaited);
        if (this.store.engine.clustered) awaited.pace = pollMs.told;
        return this.pollLater(awaited);
      },
      (error: unknown) => this.fail(awaited, error),
    );
    return awaited;
  }

  private settle(batch: string, run: number, end: RunEnd | UsageError): void {
    if (this.awaited.size === 0) return;
    const waiters = this.awaited.get(batch)?.waiters;
    const waiter = waiters?.take(run);
    if (!waiter) return;
    if (waiters?.size === 0) this.awaited.delete(batch);
    if (end instanceof UsageError) waiter.reject(end);
    else waiter.resolve(end);
  }

  private fail(awaited: Awaited, error: unknown): void {
    const { batch } = awaited;
    if (this.awaited.get(batch) === awaited) this.awaited.delete(batch);
    for (const run of awaited.waiters.runs) awaited.waiters.take(run)?.reject(error);
  }

  /** `dueAt` is when a delayed or parked batch is due. Until then only a cancellation could end a run, so it looks less often. */
  private pollLater(awaited: Awaited, dueAt = 0): void {
    const { clock } = this.store;
    const longest = Math.max(awaited.pace.longest, Math.min(pollMs.told.longest, dueAt - clock.date()));
    awaited.pause = Math.min(longest, Math.max(awaited.pace.first, awaited.pause * 2));
    const pollAt = (awaited.pollAt = clock.now() + awaited.pause);
    // Most runs are short, and the first looks at one cannot wait for the timer that all batches share.
    if (awaited.pause < tickMs) clock.at(pollAt, () => awaited.pollAt === pollAt && this.look(awaited));
    this.tick();
  }

  private tick(): void {
    const { clock } = this.store;
    if (this.isClosed || this.awaited.size === 0) return;
    this.cancelTick ??= clock.at(clock.now() + tickMs, () => {
      this.cancelTick = undefined;
      for (const awaited of this.awaited.values()) if (awaited.pollAt <= clock.now()) this.look(awaited);
      this.tick();
    });
  }

  private look(awaited: Awaited): void {
    if (this.awaited.get(awaited.batch) !== awaited) return;
    if (this.isLocal(awaited.batch) && !awaited.mayHaveEnded) this.pollLater(awaited);
    else void this.poll(awaited);
  }

  private async poll(awaited: Awaited): Promise<void> {
    const { batch } = awaited;
    awaited.pollAt = Infinity;
    awaited.mayHaveEnded = false;
    // After a long silence the batch may have been removed, with the record of where its runs went.
    if (this.store.clock.now() - (awaited.polledAt ?? -Infinity) > 30_000) awaited.history = undefined;
    awaited.polledAt = this.store.clock.now();
    const history = (awaited.history ??= new BatchHistory(this.store, batch, 'outline'));
    const { runs } = awaited.waiters;
    for (const run of runs) history.track(run);
    try {
      await history.poll();
    } catch (error) {
      awaited.mayHaveEnded = true;
      // A run that has been accepted outlasts any outage, and so does the wait for it.
      if (!isEngineError(error, 'unavailable') && awaited.history === history) {
        this.fail(awaited, error);
        return;
      }
      this.pollLater(awaited);
      return;
    }
    const missing = awaited.hasReconnected ? lostRun : unknownRun;
    for (const run of awaited.history === history ? runs : []) {
      const found = history.runs[run];
      const end = (found && endIn(found)) ?? (!found || history.isGone(run) ? missing(runIdOf(batch, run)) : undefined);
      if (end && this.awaited.get(batch) === awaited) this.settle(batch, run, end);
    }
    this.pollLater(awaited, Math.min(...runs.map((run) => history.homeOf(run).home.dueAt)));
    (awaited.doubt ??= LostBatches.of(this.store).doubter())(history, runs).catch((error: unknown) =>
      this.fail(awaited, error),
    );
  }
}
