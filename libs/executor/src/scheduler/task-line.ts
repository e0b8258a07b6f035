import { Fifo } from '@spillway/base';
import type { Ticket } from './ticket.ts';

/** One task in this many is taken from the back of the line, so that runs which go on and on keep nobody out. */
const fairTurn = 8;

/**
 * The tasks that wait for a slot. Those that follow from a task which has just ended go ahead: a run that is finished before
 * the next is begun answers sooner, and its rows are freed while they are still cheap to collect.
 */
export class TaskLine {
  private readonly front = new Fifo<Ticket>();
  private readonly back = new Fifo<Ticket>();
  private turn = 0;

  get size(): number {
    return this.front.size + this.back.size;
  }

  push(ticket: Ticket, isFollowUp: boolean): void {
    (isFollowUp ? this.front : this.back).push(ticket);
  }

  shift(): Ticket | undefined {
    this.turn = (this.turn + 1) % fairTurn;
    return this.turn === 0 ? (this.back.shift() ?? this.front.shift()) : (this.front.shift() ?? this.back.shift());
  }

  /** Takes the task that would wait longest, if `accepts` it. */
  popIf(accepts: (ticket: Ticket) => boolean): Ticket | undefined {
    return this.back.popIf(accepts) ?? this.front.popIf(accepts);
  }
}
