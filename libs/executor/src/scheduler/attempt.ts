import type { Node } from '@spillway/graph';
import type { Rostered } from '@spillway/base';
import { recordFailure } from '@spillway/failures';
import { isTracing, type Report, type Span } from '@spillway/history';
import { endAttemptSpan, startAttemptSpan } from '../invoke/attempt-span.ts';
import { placeOf } from '../invoke/invoke.ts';
import { Job, type Tools } from '../invoke/job.ts';
import { performRows } from '../invoke/perform-rows.ts';
import { performStep } from '../invoke/perform-step.ts';
import type { Guard } from '../protection/guard.ts';
import type { Ticket } from './ticket.ts';

/** A job in an executor's slot, from its start to its last report. */
export class Attempt extends Job implements Rostered {
  rosterPlace = -1;
  /** Set if its node has a rate limit or a breaker. */
  guard: Guard | undefined;
  private startedAt = 0;
  private span: Span | undefined;

  constructor(
    readonly ticket: Ticket,
    node: Node,
    tools: Tools,
    private readonly slots: {
      free(attempt: Attempt, hasReturned?: boolean): void;
      mustGiveWay(attempt: Attempt, heldMs: number): boolean;
    },
  ) {
    super(ticket.task, node, ticket, tools);
  }

  start(): void {
    const { worker } = this.tools;
    const span = (this.span = isTracing() ? startAttemptSpan(this.task, worker) : undefined);
    this.ticket.holder = this;
    if (this.task.rows) this.startedAt = this.tools.clock.now();
    const allowed = this.report({ type: 'started', worker });
    if (allowed) void allowed.then(() => this.performIn(span));
    else this.performIn(span);
  }

  stop(): void {
    this.slots.free(this);
    this.span?.end('abandoned');
    this.abort(new DOMException('The result is no longer wanted.', 'AbortError'));
  }

  override rowEnded(now: number): void {
    this.isWindingDown ||= this.slots.mustGiveWay(this, now - this.startedAt);
  }

  private performIn(span: Span | undefined): void {
    if (span) span.within(this.perform.bind(this));
    else this.perform();
  }

  private perform(): void {
    if (this.ticket.isOver) return;
    try {
      const last = this.task.rows ? performRows(this, this.task.rows) : performStep(this);
      if (last instanceof Promise) void last.then(this.finish.bind(this), this.fail.bind(this));
      else this.finish(last);
    } catch (error) {
      this.fail(error);
    }
  }

  private fail(error: unknown): void {
    this.finish({ type: 'failed', failure: recordFailure(error, placeOf(this, this.task.attempt)) });
  }

  private finish(last: Report): void {
    this.slots.free(this, last.type === 'returned');
    // Rows that were finished before a thread died are kept.
    if (this.crash !== undefined && last.type === 'rows') void this.report({ ...last, isLast: false });
    const told: Report = this.crash === undefined ? last : { type: 'lost', crashed: true, ownCrash: this.crash };
    if (this.span) endAttemptSpan(this.span, told);
    void this.report(told);
    this.ticket.isOver = true;
  }
}
