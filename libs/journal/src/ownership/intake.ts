import type { Cancel } from '@spillway/base';
import { isUnreadable, type Consumption, type Lease, type Subscription } from '@spillway/engine';
import { receiving } from '@spillway/executor';
import { setAside } from './aside.ts';
import { BatchOwner, type OwnerTools, type ReleaseReason } from './batch-owner.ts';
import { examine, hasOldTimers } from './claim.ts';
import { longRunMs } from './moves.ts';
import { callerPatienceMs } from '../store.ts';
import { nudge, nudgeSubject, queueOf, readWorkMessage, type WorkMessage } from './work-queue.ts';

/** Runs that only wait for a timer need no slot, but they do need memory. */
const mostRuns = 100_000;
const comeBackMs = { commandForOwner: 200, forOwner: 1000, forOtherCode: 1000, afterError: 5000 };
/** A delayed batch is looked at this often, so that the message of one that was cancelled does not stay for years. */
const longestDelayMs = 3_600_000;

export interface IntakeTools extends OwnerTools {
  /** Whether there is room for more runs, besides `starting` that have not asked for a slot yet. */
  hasRoom(starting: number): boolean;
  /** Called whenever a lease arrives. */
  onLease(): void;
}

interface Held {
  readonly queue: string;
  lease: Lease;
  /** Other messages for the batch, by id. */
  others?: Map<string, Lease>;
  owner?: BatchOwner;
  runs: number;
  starting: number;
}

/**
 * Takes batches from the queues of this worker's pipelines, as there is room, and holds their leases.
 *
 * An ack can arrive late and delete a message that someone else has claimed the batch under. So a message is acknowledged only
 * once its batch has been seen closed: the one that began the work under way, a submit or a replay, is then always queued.
 */
export class Intake {
  private readonly held = new Map<string, Held>();
  private consumptions: Consumption[] = [];
  private nudges: Subscription | undefined;
  private reconnections: Subscription | undefined;
  private runs = 0;
  private starting = 0;
  private isTaking = true;
  private fenceChecks: Promise<void> = Promise.resolve();
  private isFenceCheckDue = false;
  private cancelWatch: Cancel | undefined;

  constructor(private readonly tools: IntakeTools) {}

  get queues(): string[] {
    const { host, version } = this.tools;
    return host.registry.names.flatMap((name) => (version === undefined ? [name] : [name, queueOf(name, version)]));
  }

  get size(): number {
    return this.held.size;
  }

  /** Whether any batch is doing more than waiting for handlers or timers. */
  get isBusy(): boolean {
    return [...this.held.values()].some(({ owner }) => owner?.isWriting ?? true);
  }

  owns(batch: string): boolean {
    return this.held.get(batch)?.starting === 0;
  }

  async start(): Promise<void> {
    const { store, host } = this.tools;
    const nudged = receiving(store.logger, (message) => {
      const owner = this.held.get((message as WorkMessage).batch)?.owner;
      owner?.checkCommands();
      void owner?.checkFence();
    });
    this.nudges = store.engine.bus.subscribe(nudgeSubject(host.worker), nudged);
    this.reconnections = store.engine.onReconnect(() => this.checkFences());
    const hasRoom = (): boolean => this.runs < mostRuns && this.tools.hasRoom(this.starting);
    this.consumptions = await Promise.all(
      this.queues.map((queue) =>
        store.persist(
          () => store.engine.queues.consume(queue, { hasRoom, receive: (lease) => this.receive(queue, lease) }),
          callerPatienceMs,
        ),
      ),
    );
  }

  resume(): void {
    for (const consumption of this.consumptions) consumption.resume();
  }

  async stopTaking(): Promise<void> {
    this.isTaking = false;
    await Promise.all(this.consumptions.splice(0).map((consumption) => consumption.stop()));
  }

  handBack(): void {
    this.nudges?.stop();
    this.reconnections?.stop();
    this.cancelWatch?.();
    for (const { owner } of this.held.values()) owner?.handBack();
  }

  /** For when the store cannot be reached to hand anything back. */
  drop(): void {
    for (const { owner } of this.held.values()) owner?.stopped();
  }

  private receive(queue: string, lease: Lease): void {
    let message: WorkMessage;
    try {
      message = readWorkMessage(lease.bytes);
    } catch (error) {
      return this.putBack(queue, lease, error);
    }
    const known = this.held.get(message.batch);
    if (!known) {
      this.tools.onLease();
      const held: Held = { queue, lease, runs: 0, starting: 0 };
      this.held.set(message.batch, held);
      this.watchForStragglers();
      return this.take(message, held);
    }
    if (known.lease.id === lease.id) {
      // Delivered again, as after a leader election. Only the newest delivery may be answered.
      known.lease.forget();
      known.lease = lease;
    } else {
      known.others?.get(lease.id)?.forget();
      (known.others ??= new Map()).set(lease.id, lease);
    }
    if (message.command) known.owner?.checkCommands();
    void known.owner?.checkFence();
  }

  private putBack(queue: string, lease: Lease, error: unknown): void {
    const { store } = this.tools;
    const retry = (cause: unknown): void => {
      store.logger.error(
        { queue },
        `A batch could not be taken on, and will be tried again. ${(cause as Error).message}`,
      );
      lease.release(comeBackMs.afterError);
    };
    if (isUnreadable(error)) setAside(store, queue, lease, error.message).then(() => lease.ack(), retry);
    else retry(error);
  }

  private take(message: WorkMessage, held: Held): void {
    this.count(held, 1, 1);
    this.claim(message, held).catch((error: unknown) =>
      this.leave(message, held, (lease) => this.putBack(held.queue, lease, error)),
    );
  }

  private async claim(message: WorkMessage, held: Held): Promise<void> {
    const { store, host } = this.tools;
    const verdict = await examine(store, host.registry, message, { worker: host.worker, lease: held.lease.id });
    if (verdict.type === 'notYet') {
      const delayMs = Math.max(1, Math.min(longestDelayMs, verdict.startAt - store.clock.date()));
      this.leave(message, held, (lease) => lease.release(delayMs));
      return;
    }
    if (verdict.type !== 'claim') {
      const { type } = verdict;
      // At a steady pace it could keep in step with this worker's own polling, and never reach another.
      const share = 0.5 + host.random() / 2;
      this.leave(message, held, (lease) =>
        type === 'drop' ? lease.ack() : lease.release(Math.ceil(share * comeBackMs[type])),
      );
      return;
    }
    if (hasOldTimers(verdict.history, store.clock.date()))
      await store.persist(() => store.engine.clock.check(), callerPatienceMs);
    if (!this.isTaking) {
      this.leave(message, held, (lease) => lease.release(0));
      return;
    }
    const { history, afterCrash, commands } = verdict;
    if (afterCrash)
      store.logger.info(
        { batch: message.batch, from: history.holder?.worker },
        `Resuming runs of ${history.header?.pipeline ?? ''} whose worker is gone.`,
      );
    this.count(held, history.runs.length, history.runs.length);
    held.owner = new BatchOwner(this.tools, history, {
      holder: { worker: host.worker, lease: held.lease.id },
      afterCrash,
      claimed: () => {
        this.count(held, held.runs, 0);
        // If it is alive after all, its handlers should stop.
        if (history.holder) nudge(store, history.holder.worker, message.batch);
      },
      parted: (how) => this.parted(message, held, how),
    });
    held.owner.start(commands);
    // One of them may be for a command that was stored while the batch was being read.
    if (held.others) held.owner.checkCommands();
  }

  /** A batch that is handed back has its stragglers moved out by whoever takes it next. */
  private watchForStragglers(): void {
    const { clock } = this.tools.store;
    this.cancelWatch ??= clock.at(
      clock.now() + longRunMs,
      () => {
        this.cancelWatch = undefined;
        for (const { owner } of this.held.values()) if (owner?.hasStragglers) owner.handBack();
        this.checkFences();
        if (this.held.size > 0) this.watchForStragglers();
      },
      { keepAlive: false },
    );
  }

  /**
   * An owner that only waits writes nothing, and may have missed the word that it was replaced. It would renew the lease and
   * keep its handlers going for ever. One at a time, since there may be very many.
   */
  private checkFences(): void {
    if (this.isFenceCheckDue) return;
    this.isFenceCheckDue = true;
    this.fenceChecks = this.fenceChecks.then(async () => {
      this.isFenceCheckDue = false;
      for (const held of [...this.held.values()]) await held.owner?.checkFence();
    });
  }

  private parted(message: WorkMessage, held: Held, how: ReleaseReason): void {
    held.owner = undefined;
    if (how === 'outrun' && this.isTaking) return this.take({ ...message, first: undefined }, held);
    this.leave(message, held, (lease) => {
      if (how === 'closed') lease.ack();
      else if (how === 'fenced') lease.forget();
      else lease.release(how === 'broken' ? comeBackMs.afterError : 0);
    });
  }

  private leave({ batch }: WorkMessage, held: Held, settle: (lease: Lease) => void): void {
    this.held.delete(batch);
    settle(held.lease);
    for (const lease of held.others?.values() ?? []) lease.release(0);
    this.count(held, 0, 0);
  }

  private count(held: Held, runs: number, starting: number): void {
    const isLighter = runs < held.runs || starting < held.starting;
    this.runs += runs - held.runs;
    this.starting += starting - held.starting;
    Object.assign(held, { runs, starting });
    if (isLighter) this.resume();
  }
}
