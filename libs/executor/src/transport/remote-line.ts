import type { Clock } from '@spillway/base';
import { Line } from '../scheduler/line.ts';
import type { RankOf } from '../scheduler/run-share.ts';
import type { Ticket } from '../scheduler/ticket.ts';
import { Outbox } from './outbox.ts';

const explainAfterMs = 300;

/** Offers the task to workers that have room or, if `isFull`, to those that have none. `ended` is called if one took it. */
export type OfferTask = (ticket: Ticket, isFull: boolean, ended: () => void) => Promise<boolean>;

/** The tasks of one pool and pipeline that only another worker can run. A task that is out counts as a slot of its run. */
export class RemoteLine {
  private readonly line: Line<Ticket>;
  private readonly outbox: Outbox<Ticket>;
  private readonly explained = new WeakSet<Ticket>();

  constructor(
    clock: Clock,
    rankOf: RankOf,
    private readonly offerTask: OfferTask,
  ) {
    this.line = new Line(rankOf);
    this.outbox = new Outbox<Ticket>(clock, {
      next: () => this.line.take(),
      offer: (ticket) => this.offer(ticket),
      refused: (ticket, forMs) => this.putBack(ticket, forMs),
    });
  }

  add(ticket: Ticket): void {
    ticket.handle({ type: 'task.forwarded', line: this.line });
    // A worker that refuses the others may well take it.
    if (this.line.isNextSlotless && this.line.next === ticket) this.outbox.hurry();
    else this.outbox.pump();
  }

  close(): void {
    this.outbox.close();
  }

  private async offer(ticket: Ticket): Promise<boolean> {
    const ended = (): void => {
      this.line.leave(ticket);
      this.outbox.hurry();
    };
    // Of a run's tasks that are offered together, only the first may go to a full worker.
    const isRunsOnly = ticket.share?.slots === 1;
    return (await this.offerTask(ticket, false, ended)) || (isRunsOnly && this.offerTask(ticket, true, ended));
  }

  private putBack(ticket: Ticket, forMs: number): void {
    ticket.handle({ type: 'task.forwarded', line: this.line });
    if (forMs < explainAfterMs || this.explained.has(ticket)) return;
    this.explained.add(ticket);
    const { pool, version, node } = ticket.task;
    void ticket.report({
      type: 'unplaced',
      waitingFor: `a worker of the pool '${pool}'${version === undefined ? '' : ` and version '${version}'`} that has '${node}' and a free slot`,
    });
  }
}
