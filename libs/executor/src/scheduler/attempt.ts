import type { Node } from '@spillway/graph';
import { andThen } from '@spillway/base';
import { recordFailure } from '@spillway/failures';
import { isTracing, type Report, type Span } from '@spillway/history';
import { endAttemptSpan, startAttemptSpan } from '../invoke/attempt-span.ts';
import { placeOf } from '../invoke/invoke.ts';
import { Job, type Tools } from '../invoke/job.ts';
import { performRows } from '../invoke/perform-rows.ts';
import { performStep } from '../invoke/perform-step.ts';
import type { Guard } from '../protection/guard.ts';
import type { Scheduler } from './scheduler.ts';
import type { Ticket } from './ticket.ts';

/** The calls of a task that has been given a slot, from its start to its last report. */
export class Attempt extends Job {
  /** Set if its node has a rate limit or a breaker. */
  guard: Guard | undefined;
  withdrawCalls: (() => void) | undefined;
  private startedAt = 0;
  /** Unlike giving way to another run, this holds in every state of its ticket. */
  private isRecalled = false;
  private span: Span | undefined;

  constructor(
    readonly ticket: Ticket,
    node: Node,
    tools: Tools,
    private readonly scheduler: Scheduler,
  ) {
    super(ticket.task, node, ticket, tools);
  }

  /** `started` is the report that says so, which is the same for all of a worker's tasks. */
  start(started: Report): void {
    const span = (this.span = isTracing() ? startAttemptSpan(this.task, this.tools.worker) : undefined);
    if (this.task.rows) this.startedAt = this.tools.clock.now();
    const allowed = this.report(started);
    if (allowed) void allowed.then(this.performIn.bind(this, span));
    else this.performIn(span);
  }

  resume(): void {
    this.guard?.seat.slotGiven();
  }

  /** Starts no more rows, and hands back the calls that wait for a limit or a breaker. */
  windDown(): void {
    this.isRecalled = true;
    this.withdrawCalls?.();
  }

  abandon(): void {
    this.span?.end('abandoned');
    this.abort(new DOMException('The result is no longer wanted.', 'AbortError'));
  }

  override isWindingDown(): boolean {
    return this.isRecalled || this.ticket.state === 'windingDown';
  }

  override rowEnded(now: number): void {
    const { ticket } = this;
    if (ticket.state === 'running' && this.scheduler.mustGiveWay(ticket, now - this.startedAt))
      ticket.handle({ type: 'slot.reclaimed' });
  }

  finish(last: Report): void {
    // Rows that were finished before a thread died are kept.
    if (this.crash !== undefined && last.type === 'rows') void this.report({ ...last, isLast: false });
    const told: Report = this.crash === undefined ? last : { type: 'lost', crashed: true, ownCrash: this.crash };
    if (this.span) endAttemptSpan(this.span, told);
    void this.report(told);
  }

  private performIn(span: Span | undefined): void {
    if (span) span.within(this.perform.bind(this));
    else this.perform();
  }

  private perform(): void {
    if (this.reason) return;
    const { rows } = this.task;
    try {
      const pending = rows ? andThen(performRows(this, rows), this.finish.bind(this)) : performStep(this);
      if (pending instanceof Promise) pending.catch(this.fail.bind(this));
    } catch (error) {
      this.fail(error);
    }
  }

  private fail(error: unknown): void {
    this.finish({ type: 'failed', failure: recordFailure(error, placeOf(this, this.task.attempt)) });
  }
}
