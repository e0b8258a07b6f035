import type { Cancel } from '@spillway/base';
import type { Consumption, Lease, Subscription } from '@spillway/engine';
import { receiving } from '@spillway/executor';
import pLimit from 'p-limit';
import { setAsideAndAck } from './aside.ts';
import type { OwnerTools } from './batch-owner.ts';
import { longRunMs } from './moves.ts';
import { Ownership, type Leaseholder } from './ownership.ts';
import { callerPatienceMs } from '../store.ts';
import { nudgeSubject, queueOf, readWorkMessage, type WorkMessage } from './work-queue.ts';

/** Runs whose wait is too short to park them need no slot, but they do need memory. */
const mostRuns = 100_000;

export interface IntakeTools extends OwnerTools {
  /** Whether there is room for more runs of the pipeline, besides `starting` that have not asked for a slot yet. */
  hasRoom(pipeline: string, starting: number): boolean;
  /** Called whenever a lease arrives. */
  onLease(): void;
}

/** Takes messages from the queues of this worker's pipelines, as there is room, and gives each to its batch's `Ownership`. */
export class Intake implements Leaseholder {
  isDraining = false;
  /** How often it has parked a batch. */
  parkings = 0;
  private readonly held = new Map<string, Ownership>();
  private consumptions: Consumption[] = [];
  private nudges: Subscription | undefined;
  private reconnections: Subscription | undefined;
  private runs = 0;
  private starting = 0;
  private readonly fenceChecks = pLimit(1);
  private cancelReview: Cancel | undefined;

  constructor(readonly tools: IntakeTools) {}

  get queues(): string[] {
    const { host, version } = this.tools;
    return host.registry.names.flatMap((name) => (version === undefined ? [name] : [name, queueOf(name, version)]));
  }

  get size(): number {
    return this.held.size;
  }

  /** Whether any batch is doing more than waiting for handlers or timers. */
  get isBusy(): boolean {
    return [...this.held.values()].some(({ isWorking }) => isWorking);
  }

  owns(batch: string): boolean {
    return this.held.get(batch)?.isOwned ?? false;
  }

  /** Whether no message waits in its queues, and no process holds one. */
  async areQueuesEmpty(): Promise<boolean> {
    const { queues } = this.tools.store.engine;
    const isEmpty = async (queue: string): Promise<boolean> => {
      if ((await queues.depth(queue)) > 0) return false;
      for await (const _ of queues.leased(queue)) return false;
      return true;
    };
    return (await Promise.all(this.queues.map(isEmpty))).every(Boolean);
  }

  async start(): Promise<void> {
    const { store, host, own } = this.tools;
    if (own) own.onAdded = () => this.resume();
    const nudged = receiving(store.logger, (message) => {
      const ownership = this.held.get((message as WorkMessage).batch);
      ownership?.handle({ type: 'command.announced' });
      void ownership?.checkFence();
    });
    this.nudges = store.engine.bus.subscribe(nudgeSubject(host.worker), nudged);
    this.reconnections = store.engine.onReconnect(() => this.checkFences());
    const roomIn = (queue: string): (() => boolean) => {
      const [pipeline = ''] = queue.split('/');
      return () => !own?.isEmpty && this.runs < mostRuns && this.tools.hasRoom(pipeline, this.starting);
    };
    this.consumptions = await Promise.all(
      this.queues.map((queue) =>
        store.persist(
          () =>
            store.engine.queues.consume(queue, {
              hasRoom: roomIn(queue),
              receive: (lease) => this.receive(queue, lease),
            }),
          callerPatienceMs,
        ),
      ),
    );
  }

  resume(): void {
    for (const consumption of this.consumptions) consumption.resume();
  }

  async stopTaking(): Promise<void> {
    this.isDraining = true;
    await Promise.all(this.consumptions.splice(0).map((consumption) => consumption.stop()));
  }

  /** Has the tasks of its runs start no more calls, wherever they are. */
  windDown(): void {
    for (const ownership of this.held.values()) ownership.windDown();
  }

  handBack(): void {
    this.nudges?.stop();
    this.reconnections?.stop();
    this.cancelReview?.();
    for (const ownership of this.held.values()) ownership.handle({ type: 'worker.drained' });
  }

  /** For when the store cannot be reached to hand anything back. */
  drop(): void {
    for (const ownership of this.held.values()) ownership.handle({ type: 'worker.gaveUp' });
  }

  count(runs: number, starting: number): void {
    this.runs += runs;
    this.starting += starting;
    if (runs < 0 || starting < 0) this.resume();
  }

  countParking(): void {
    this.parkings++;
  }

  remove(batch: string): void {
    this.held.delete(batch);
  }

  private receive(queue: string, lease: Lease): void {
    let message: WorkMessage;
    try {
      message = readWorkMessage(lease.bytes);
    } catch (error) {
      return setAsideAndAck(this.tools.store, queue, lease, error);
    }
    const known = this.held.get(message.batch);
    if (known) {
      known.addLease(lease);
      if (message.command) known.handle({ type: 'command.announced' });
      void known.checkFence();
      return;
    }
    this.tools.onLease();
    const ownership = new Ownership(this, queue, message, lease);
    this.held.set(message.batch, ownership);
    this.reviewLater();
    ownership.handle({ type: 'lease.arrived' });
  }

  private reviewLater(): void {
    const { clock } = this.tools.store;
    this.cancelReview ??= clock.at(
      clock.now() + longRunMs,
      () => {
        this.cancelReview = undefined;
        for (const ownership of this.held.values()) ownership.handle({ type: 'review.due' });
        this.checkFences();
        if (this.held.size > 0) this.reviewLater();
      },
      { keepAlive: false },
    );
  }

  /**
   * An owner that only waits writes nothing, and may have missed the word that it was replaced. It would renew the lease and
   * keep its handlers going for ever. One at a time, since there may be very many.
   */
  private checkFences(): void {
    if (this.fenceChecks.pendingCount > 0) return;
    void this.fenceChecks(async () => {
      for (const ownership of [...this.held.values()]) await ownership.checkFence();
    });
  }
}
