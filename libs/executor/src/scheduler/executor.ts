import type { Registry } from '@spillway/graph';
import { DefinitionError, Fifo, Roster, type Clock, type Logger } from '@spillway/base';
import { recordFailure } from '@spillway/failures';
import type { Task } from '@spillway/history';
import { Attempt } from './attempt.ts';
import { Handlers } from '../invoke/handlers.ts';
import { Isolates, type Isolation } from '../isolates/isolates.ts';
import type { Tools } from '../invoke/job.ts';
import type { Hedges } from '../protection/hedges.ts';
import type { Protection } from '../protection/protection.ts';
import type { Slots } from '../protection/seat.ts';
import { TaskLine } from './task-line.ts';
import type { Ticket } from './ticket.ts';

/** How long tasks may hold the thread before I/O, and other workers, get a turn. */
const sliceMs = 10;
/** Tasks are started this many at a time, so that quick ones end, and free their rows, before more begin. */
const burst = 8;
/** A worker takes on tasks up to this much of its thread's time, or two if they are longer. */
const mostBacklogMs = 2 * sliceMs;

export interface ExecutorOptions {
  readonly worker: string;
  readonly registry: Registry;
  readonly concurrency: number;
  /** Needed if any node is isolated. */
  readonly isolation?: Isolation | undefined;
  readonly protection: Protection;
  readonly hedges: Hedges;
  readonly clock: Clock;
  readonly logger: Logger;
}

/** Calls handlers, a bounded number at a time. It makes one attempt at a task and reports what happened. */
export class Executor {
  /** Called when a slot may have come free, and when tasks are left waiting. */
  onChange: () => void = () => undefined;
  private readonly waiting = new TaskLine();
  private readonly running = new Roster<Attempt>();
  private readonly handlers = new Handlers();
  private readonly tools: Tools;
  private isScheduled = false;
  /** From the start of a burst until those of its handlers that need not wait have returned. */
  private isInBurst = false;
  private sliceEndsAt: number | undefined;
  /** Whether the last slice ran out with tasks still waiting. */
  private isShortOfTime = false;
  /** How long a task has lately held the thread, and how many this slice has started. */
  private msPerTask = 0;
  private startedInSlice = 0;
  private isSuspectRunning = false;
  private readonly suspects = new Fifo<Ticket>();
  private readonly isolates: Isolates | undefined;
  /** Isolated tasks wait apart, where other workers can be given them, and hold up no other task. */
  private readonly waitingForThread = new Fifo<Ticket>();
  private freeThreads: number;
  /** The tasks here, waiting or running, that are not first attempts. */
  private readonly retries = new Roster<Ticket>();
  /** Tasks that have begun, and have left their slots to wait for a limit or a breaker. */
  private readonly held = new Roster<Attempt>();

  constructor(private readonly options: ExecutorOptions) {
    const { worker, clock, logger, isolation, hedges } = options;
    this.isolates = isolation && new Isolates(isolation, clock, logger);
    this.freeThreads = isolation?.threads ?? Infinity;
    const functionOf: Tools['functionOf'] = (job) =>
      job.node.options.isolate && this.isolates ? this.isolates.proxyFor(job) : this.handlers.functionOf(job.node);
    this.tools = { worker, clock, logger, hedges, functionOf };
  }

  get load(): number {
    return this.running.size + this.waiting.size + this.suspects.size + this.waitingForThread.size;
  }

  get heldTasks(): number {
    return this.held.size;
  }

  /** Whether it should be given more, besides `promised` tasks that are on their way: in slots, and in time. */
  hasRoom(promised = 0): boolean {
    return this.hasRoomBeside(this.load, promised);
  }

  /** As `hasRoom`, for new runs. Retries do not count, or enough of them would keep every new run out. */
  hasRoomForRuns(promised = 0): boolean {
    return this.hasRoomBeside(this.load - this.retries.size, promised);
  }

  /** Whether it should be given another isolated task. */
  hasThread(promised = 0): boolean {
    return this.waitingForThread.size + promised < this.freeThreads && this.hasRoom(promised);
  }

  /** Whether this worker's code has the task's node, reading what it reads in the supervisor's code. */
  fits({ pipeline, node, shape }: Task<unknown>): boolean {
    return this.options.registry.find(pipeline)?.nodes.get(node)?.shape === shape;
  }

  add(ticket: Ticket): void {
    const { isQuarantined, isIsolated, attempt } = ticket.task;
    if (attempt > 1) this.retries.add(ticket);
    if (isQuarantined || isIsolated) (isQuarantined ? this.suspects : this.waitingForThread).push(ticket);
    else this.waiting.push(ticket, this.isInBurst);
    this.schedule();
  }

  /** Gives up the task that would wait longest, if another worker may have it. */
  takeSpare(): Ticket | undefined {
    // A task that would soon have its turn here costs more to send away than to run.
    const isBehind = this.isShortOfTime && this.waiting.size * this.msPerTask > mostBacklogMs;
    const isStuck = isBehind || this.running.size >= this.options.concurrency;
    const spareIn = (queue: Fifo<Ticket> | TaskLine): Ticket | undefined => queue.popIf((ticket) => ticket.isMovable);
    let spare = isStuck ? spareIn(this.waiting) : undefined;
    if (isStuck || this.freeThreads <= 0) spare ??= spareIn(this.waitingForThread);
    if (spare) this.retries.delete(spare);
    return spare;
  }

  /** Has chunks stop after the rows in flight. */
  windDown(): void {
    for (const job of this.running.all) job.isWindingDown = true;
    this.options.protection.drain();
  }

  async close(): Promise<void> {
    const { logger, protection } = this.options;
    await Promise.all([this.handlers.close(logger), this.isolates?.close(), protection.close()]);
  }

  /** Gives back what the attempt holds, unless it has done so. */
  free(attempt: Attempt): void {
    const { task, ticket } = attempt;
    const hadSlot = this.running.delete(attempt);
    if (!hadSlot && !this.held.delete(attempt)) return;
    if (task.isQuarantined) this.isSuspectRunning = false;
    if (task.isIsolated && hadSlot) this.freeThreads++;
    this.retries.delete(ticket);
    this.schedule();
  }

  private hasRoomBeside(tasks: number, promised: number): boolean {
    const backlog = Math.min(tasks, this.waiting.size) + promised;
    const isBehind = backlog > 2 && backlog * this.msPerTask > mostBacklogMs;
    return tasks + promised < this.options.concurrency && !isBehind;
  }

  private schedule(): void {
    if (this.isScheduled) return;
    this.isScheduled = true;
    queueMicrotask(() => this.startSome());
  }

  private startSome(): void {
    const { clock, concurrency } = this.options;
    if (this.sliceEndsAt === undefined) {
      this.sliceEndsAt = clock.now() + sliceMs;
      clock.soon(() => {
        const tookMs = clock.now() - ((this.sliceEndsAt as number) - sliceMs);
        if (this.startedInSlice > 0) this.msPerTask += (tookMs / this.startedInSlice - this.msPerTask) / 2;
        this.startedInSlice = 0;
        this.isShortOfTime = tookMs >= sliceMs;
        this.sliceEndsAt = undefined;
        this.onChange();
        // After I/O has had a turn, so that the offers and results of this slice have left.
        const mayStart = this.waiting.size > 0 || (this.waitingForThread.size > 0 && this.freeThreads > 0);
        if (mayStart && this.running.size < concurrency) clock.soon(() => this.schedule());
        else this.isShortOfTime = false;
      });
    }
    if (this.held.size > 0) this.options.protection.fillSlots();
    this.isInBurst = true;
    let started = 0;
    while (started < burst && this.running.size < concurrency && clock.now() < this.sliceEndsAt) {
      const ticket =
        (this.isSuspectRunning ? undefined : this.suspects.shift()) ??
        (this.freeThreads > 0 ? this.waitingForThread.shift() : undefined) ??
        this.waiting.shift();
      if (!ticket) break;
      this.retries.delete(ticket);
      if (ticket.isOver) continue;
      started++;
      this.start(ticket);
    }
    // From a microtask, this comes after all the others.
    if (started > 0) process.nextTick(this.endBurst);
    else this.isScheduled = this.isInBurst = false;
  }

  private readonly endBurst = (): void => {
    this.isScheduled = this.isInBurst = false;
    this.schedule();
  };

  private slotsFor(job: Attempt): Slots {
    const { ticket } = job;
    const { isIsolated, attempt } = ticket.task;
    return {
      vacate: () => {
        if (!this.running.delete(job)) return;
        this.held.add(job);
        if (isIsolated) this.freeThreads++;
        this.retries.delete(ticket);
        this.schedule();
      },
      retake: () => {
        if (this.running.size >= this.options.concurrency) return false;
        // A task that has ended must not block the line that its call is in.
        if (!this.held.delete(job)) return true;
        this.running.add(job);
        if (isIsolated) this.freeThreads--;
        if (attempt > 1) this.retries.add(ticket);
        return true;
      },
    };
  }

  private start(ticket: Ticket): void {
    const { task } = ticket;
    const { worker, registry, clock } = this.options;
    const node = registry.find(task.pipeline)?.nodes.get(task.node);
    if (!node) {
      const error = new DefinitionError(`Worker ${worker} has no node ${task.node}. Give all workers the same code.`);
      const place = { path: task.path, attempt: task.attempt, worker, at: clock.date() };
      return void ticket.report({ type: 'failed', failure: recordFailure(error, place) });
    }
    const attempt = new Attempt(ticket, node, this.tools, this);
    if (node.options.rateLimit || node.options.breaker)
      attempt.guard = this.options.protection.guardFor(attempt, this.slotsFor(attempt));
    this.running.add(attempt);
    this.startedInSlice++;
    this.isSuspectRunning ||= task.isQuarantined;
    if (task.isIsolated) this.freeThreads--;
    if (task.attempt > 1) this.retries.add(ticket);
    attempt.start();
  }
}
