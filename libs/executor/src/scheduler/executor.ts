import type { Registry } from '@spillway/graph';
import { DefinitionError, Roster, type Cancel, type Clock, type Logger } from '@spillway/base';
import { recordFailure } from '@spillway/failures';
import type { Report, Task } from '@spillway/history';
import { Attempt } from './attempt.ts';
import { Handlers } from '../invoke/handlers.ts';
import { Isolates, type Isolation } from '../isolates/isolates.ts';
import type { Tools } from '../invoke/job.ts';
import type { Hedges } from '../protection/hedges.ts';
import type { Protection } from '../protection/protection.ts';
import type { Slots } from '../protection/seat.ts';
import { traitsIn, type NodeTraits } from './rank.ts';
import type { RankOf } from './run-share.ts';
import { Scheduler } from './scheduler.ts';
import type { Ticket, TicketHost } from './ticket.ts';

/** How long tasks may hold the thread before I/O, and other workers, get a turn. */
const sliceMs = 10;
/** Tasks are started this many at a time, so that quick ones end, and free their rows, before more begin. */
const burst = 8;
/** How long a slot is kept for a run's next task: time to commit the result of the last. */
const keepSlotMs = 100;
/** Tasks that wait for a limit or a breaker take memory, though no slot. Past this many, durable runs stay in the queue. */
const mostHeldTasks = 25_000;

/** Cheaper than `queueMicrotask`, which makes an async resource for each call. */
const settled = Promise.resolve();
const slotGranted = { type: 'slot.granted' } as const;

export interface ExecutorOptions {
  readonly worker: string;
  readonly registry: Registry;
  readonly rankOf: RankOf;
  readonly concurrency: number;
  /** Needed if any node is isolated. */
  readonly isolation?: Isolation | undefined;
  readonly protection: Protection;
  readonly hedges: Hedges;
  readonly cache: Tools['cache'];
  readonly clock: Clock;
  readonly logger: Logger;
}

/** Calls handlers in the order that its scheduler gives. It makes one attempt at a task and reports what happened. */
export class Executor implements TicketHost {
  /** Called when a slot may have come free, and when tasks are left waiting. */
  onChange: () => void = () => undefined;
  readonly scheduler: Scheduler;
  heldTasks = 0;
  private readonly queued = { type: 'task.queued', host: this } as const;
  private readonly started: Report;
  /** The chunks that have begun, so that a drain can reach them. */
  private readonly chunks = new Roster<Ticket>();
  /** By run: frees the slot that is kept for its next task. */
  private readonly keptSlots = new Map<string, Cancel>();
  private readonly handlers = new Handlers();
  private readonly isolates: Isolates | undefined;
  private readonly tools: Tools;
  private readonly traits: ReadonlyMap<string, NodeTraits>;
  private isScheduled = false;
  private isDraining = false;
  private sliceEndsAt: number | undefined;
  private startedInSlice = 0;
  /** Whether the last slice ran out with tasks still waiting. */
  private isShortOfTime = false;

  constructor(private readonly options: ExecutorOptions) {
    const { worker, clock, logger, isolation, hedges, concurrency, rankOf } = options;
    this.started = { type: 'started', worker };
    this.traits = traitsIn(options.registry);
    this.isolates = isolation && new Isolates(isolation, clock, logger);
    this.scheduler = new Scheduler({ slots: concurrency, threads: isolation?.threads ?? Infinity }, rankOf);
    const functionOf: Tools['functionOf'] = (job) =>
      job.node.options.isolate && this.isolates ? this.isolates.proxyFor(job) : this.handlers.functionOf(job.node);
    this.tools = { worker, clock, logger, hedges, cache: options.cache, functionOf };
  }

  /** Whether it takes a durable run from the queue of `pipeline`, besides `starting` that have no task yet. */
  takesRun(pipeline: string, starting: number): boolean {
    const { scheduler } = this;
    if (this.heldTasks >= mostHeldTasks) return false;
    return scheduler.hasRoomForRun(starting) || scheduler.makesRoomForRun(pipeline, false, starting);
  }

  /** Whether this worker's code has the task's node, reading what it reads in the supervisor's code. */
  fits({ node, shape }: Task<unknown>): boolean {
    return this.traits.get(node)?.node.shape === shape;
  }

  add(ticket: Ticket): void {
    ticket.handle(this.queued);
  }

  enqueue(ticket: Ticket): void {
    const { task } = ticket;
    const traits = (ticket.traits = this.traits.get(task.node));
    // A pipeline that is called has a longer path, and its caller may have other tasks.
    ticket.isAlone = traits?.isInChain === true && task.path === task.node;
    ticket.wideRunsMet = this.scheduler.wideRunsInTheWay;
    if (this.keptSlots.size > 0) this.keptSlots.get(task.runId)?.();
    this.scheduler.add(ticket, traits?.isFollowUp ?? false);
    this.schedule();
  }

  /** It goes before its run's tasks that have not begun. */
  requeue(ticket: Ticket): void {
    this.scheduler.add(ticket, true, Infinity);
  }

  vacate(ticket: Ticket): void {
    this.scheduler.leave(ticket);
    this.schedule();
  }

  release(ticket: Ticket): void {
    this.chunks.delete(ticket);
    this.scheduler.end(ticket);
    this.schedule();
  }

  /** Gives up the task that would wait longest, if another worker may have it. */
  takeSpare(): Ticket | undefined {
    return this.scheduler.takeSpare(this.isShortOfTime);
  }

  /** Has the chunks of durable runs stop after the rows in flight, also those that have yet to begin. */
  windDown(): void {
    this.isDraining = true;
    for (const chunk of this.chunks.all) if (chunk.task.isDurable) chunk.attempt?.windDown();
    this.options.protection.drain();
  }

  async close(): Promise<void> {
    const { logger, protection } = this.options;
    for (const free of this.keptSlots.values()) free();
    await Promise.all([this.handlers.close(logger), this.isolates?.close(), protection.close()]);
  }

  mayKeepSlot(ticket: Ticket): boolean {
    return this.scheduler.mayKeepSlot(ticket, this.keptSlots.size);
  }

  keepSlot(ticket: Ticket): void {
    const { clock } = this.options;
    const free = (): void => {
      cancel();
      this.keptSlots.delete(ticket.task.runId);
      this.release(ticket);
    };
    const cancel = clock.at(clock.now() + keepSlotMs, free);
    this.keptSlots.get(ticket.task.runId)?.();
    this.keptSlots.set(ticket.task.runId, free);
  }

  private schedule(): void {
    if (this.isScheduled) return;
    this.isScheduled = true;
    void settled.then(this.startSome);
  }

  private readonly startSome = (): void => {
    const { scheduler } = this;
    const { clock } = this.options;
    if (this.sliceEndsAt === undefined) {
      this.sliceEndsAt = clock.now() + sliceMs;
      clock.soon(this.endSlice);
    }
    let started = 0;
    for (; started < burst && scheduler.waiting > 0 && clock.now() < this.sliceEndsAt; started++) {
      const ticket = scheduler.take();
      if (!ticket) break;
      ticket.handle(slotGranted);
      // Not an action of the chart, since a wait or a cancellation that a call causes must take effect during the call.
      if (ticket.attempt) ticket.attempt.resume();
      else this.start(ticket);
    }
    // From a microtask, this comes after all the others.
    if (started > 0) process.nextTick(this.endBurst);
    else this.isScheduled = false;
  };

  private readonly endBurst = (): void => {
    this.isScheduled = false;
    this.schedule();
  };

  private readonly endSlice = (): void => {
    const { scheduler } = this;
    const { clock } = this.options;
    const tookMs = clock.now() - ((this.sliceEndsAt as number) - sliceMs);
    if (this.startedInSlice > 0) scheduler.msPerTask += (tookMs / this.startedInSlice - scheduler.msPerTask) / 2;
    this.startedInSlice = 0;
    this.isShortOfTime = tookMs >= sliceMs;
    this.sliceEndsAt = undefined;
    this.onChange();
    // After I/O has had a turn, so that the offers and results of this slice have left.
    if (scheduler.canStart) clock.soon(() => this.schedule());
    else this.isShortOfTime = false;
  };

  private slotsFor(ticket: Ticket): Slots {
    return {
      vacate: () => ticket.handle({ type: 'calls.blocked' }),
      retake: () => {
        if (ticket.state === 'held') {
          ticket.handle({ type: 'call.unblocked' });
          if (this.scheduler.waiting === 1 && this.scheduler.take()) ticket.handle(slotGranted);
          else this.schedule();
        }
        // Also true of a task that has ended, which must not block the line that its call is in.
        return ticket.state !== 'resuming';
      },
    };
  }

  private start(ticket: Ticket): void {
    const { task } = ticket;
    const node = ticket.traits?.node;
    const { worker, clock, protection } = this.options;
    if (!node) {
      const error = new DefinitionError(`Worker ${worker} has no node ${task.node}. Give all workers the same code.`);
      const place = { path: task.path, attempt: task.attempt, worker, at: clock.date() };
      return void ticket.report({ type: 'failed', failure: recordFailure(error, place) });
    }
    const attempt = (ticket.attempt = new Attempt(ticket, node, this.tools, this.scheduler));
    if (node.options.rateLimit || node.options.breaker) {
      attempt.guard = protection.guardFor(attempt, this.slotsFor(ticket));
      attempt.withdrawCalls = () => protection.withdraw(task);
    }
    if (this.isDraining && task.isDurable) attempt.windDown();
    if (ticket.isChunk) this.chunks.add(ticket);
    this.startedInSlice++;
    attempt.start(this.started);
  }
}
