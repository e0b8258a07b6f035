import type { Registry } from '@spillway/graph';
import { DefinitionError, Fifo, isTracing, recordFailure } from '@spillway/protocol';
import type { Cancel, Clock, Logger, Report, Reporter, Task } from '@spillway/protocol';
import { endAttemptSpan, startAttemptSpan } from './attempt-span.ts';
import { Handlers } from './handlers.ts';
import { Isolates, type Isolation } from './isolates.ts';
import { Job, type Tools } from './job.ts';
import { performRows } from './perform-rows.ts';
import { performStep } from './perform-step.ts';
import type { Hedges } from './protection/hedges.ts';
import type { Protection } from './protection/protection.ts';
import type { Slots } from './protection/seat.ts';

/** How long tasks may hold the thread before I/O, and other workers, get a turn. */
const sliceMs = 10;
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

/** A task that waits for a slot, or has one. */
export interface Ticket {
  readonly task: Task;
  readonly report: Reporter;
  /** Whether another worker may be given it while it waits. */
  readonly isMovable: boolean;
  isOver?: boolean;
  /** Stops it, wherever it has got to. */
  stop?: Cancel | undefined;
}

/** Calls handlers, a bounded number at a time. It makes one attempt at a task and reports what happened. */
export class Executor {
  /** Called when a slot may have come free, and when tasks are left waiting. */
  onChange: () => void = () => undefined;
  private readonly waiting = new Fifo<Ticket>();
  private readonly running = new Set<Job>();
  private readonly handlers = new Handlers();
  private readonly tools: Tools;
  private isScheduled = false;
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
  private readonly retries = new Set<Ticket>();
  /** Tasks that have begun, and have left their slots to wait for a limit or a breaker. */
  private readonly held = new Set<Job>();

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
  hasThread(): boolean {
    return this.waitingForThread.size < this.freeThreads && this.hasRoom();
  }

  /** Whether this worker's code has the task's node, reading what it reads in the supervisor's code. */
  fits({ pipeline, node, shape }: Task<unknown>): boolean {
    return this.options.registry.find(pipeline)?.nodes.get(node)?.shape === shape;
  }

  add(ticket: Ticket): void {
    const { apart, isIsolated, attempt } = ticket.task;
    if (attempt > 1) this.retries.add(ticket);
    (apart ? this.suspects : isIsolated ? this.waitingForThread : this.waiting).push(ticket);
    this.schedule();
  }

  /** Gives up the task that would wait longest, if another worker may have it. */
  takeSpare(): Ticket | undefined {
    const isStuck = this.isShortOfTime || this.running.size >= this.options.concurrency;
    const spareIn = (queue: Fifo<Ticket>): Ticket | undefined => queue.popIf((ticket) => ticket.isMovable);
    let spare = isStuck ? spareIn(this.waiting) : undefined;
    if (isStuck || this.freeThreads <= 0) spare ??= spareIn(this.waitingForThread);
    if (spare) this.retries.delete(spare);
    return spare;
  }

  /** Has chunks stop after the rows in flight. */
  windDown(): void {
    for (const job of this.running) job.isWindingDown = true;
    this.options.protection.drain();
  }

  async close(): Promise<void> {
    const { logger, protection } = this.options;
    await Promise.all([this.handlers.close(logger), this.isolates?.close(), protection.close()]);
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
    while (this.running.size < concurrency && clock.now() < this.sliceEndsAt) {
      const ticket =
        (this.isSuspectRunning ? undefined : this.suspects.shift()) ??
        (this.freeThreads > 0 ? this.waitingForThread.shift() : undefined) ??
        this.waiting.shift();
      if (!ticket) break;
      this.retries.delete(ticket);
      if (!ticket.isOver) this.start(ticket);
    }
    this.isScheduled = false;
  }

  private slotsFor(ticket: Ticket): Slots {
    const { isIsolated, attempt } = ticket.task;
    return {
      vacate: (job) => {
        if (!this.running.delete(job)) return;
        this.held.add(job);
        if (isIsolated) this.freeThreads++;
        this.retries.delete(ticket);
        this.schedule();
      },
      retake: (job) => {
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
    const report: Reporter = (news) => (ticket.isOver ? undefined : ticket.report(news));
    const failed = (error: unknown): Report => {
      return {
        type: 'failed',
        failure: recordFailure(error, { path: task.path, attempt: task.attempt, worker, at: clock.now() }),
      };
    };
    const node = registry.find(task.pipeline)?.nodes.get(task.node);
    if (!node)
      return void report(
        failed(new DefinitionError(`Worker ${worker} has no node ${task.node}. Give all workers the same code.`)),
      );
    const job = new Job(task, node, report, this.tools);
    if (node.options.rateLimit || node.options.breaker)
      job.guard = this.options.protection.guardFor(job, this.slotsFor(ticket));
    const span = isTracing() ? startAttemptSpan(task, worker) : undefined;
    const free = (): void => {
      const hadSlot = this.running.delete(job);
      if (!hadSlot && !this.held.delete(job)) return;
      if (task.apart) this.isSuspectRunning = false;
      if (task.isIsolated && hadSlot) this.freeThreads++;
      this.retries.delete(ticket);
      this.schedule();
    };
    const finish = (last: Report): void => {
      free();
      // Rows that were finished before a thread died are kept.
      if (job.crash !== undefined && last.type === 'rows') void report({ ...last, isLast: false });
      const told: Report = job.crash === undefined ? last : { type: 'lost', crashed: true, ownCrash: job.crash };
      if (span) endAttemptSpan(span, told);
      void report(told);
      ticket.isOver = true;
    };
    const perform = (): void => {
      try {
        const last = ticket.isOver ? undefined : task.rows ? performRows(job, task.rows) : performStep(job);
        if (last instanceof Promise) last.catch(failed).then(finish, finish);
        else if (last) finish(last);
      } catch (error) {
        finish(failed(error));
      }
    };
    this.running.add(job);
    this.startedInSlice++;
    this.isSuspectRunning ||= task.apart;
    if (task.isIsolated) this.freeThreads--;
    if (task.attempt > 1) this.retries.add(ticket);
    ticket.stop = () => {
      free();
      span?.end('abandoned');
      job.abort(new DOMException('The result is no longer wanted.', 'AbortError'));
    };
    const allowed = report({ type: 'started', worker });
    const begin = span ? (): void => span.within(perform) : perform;
    if (allowed) void allowed.then(begin);
    else begin();
  }
}

export function cancelTicket(ticket: Ticket): void {
  if (ticket.isOver) return;
  ticket.isOver = true;
  ticket.stop?.();
}
