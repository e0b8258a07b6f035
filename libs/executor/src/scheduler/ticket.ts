import type { Reporter, Task } from '@spillway/history';
import type { NodeTraits } from './rank.ts';
import { Claim } from './run-share.ts';

/** Whatever has a ticket at the moment: a line, an attempt, or another worker. */
export interface Holder {
  stop(ticket: Ticket): void;
}

/** A task that waits for a slot, or has one. */
export class Ticket extends Claim<Task> {
  isOver = false;
  holder: Holder | undefined = undefined;
  /** Of its node in this worker's code, once it has been given to this worker. */
  traits: NodeTraits | undefined = undefined;

  /** The wide runs that filled this worker when it came. */
  wideRunsMet = 0;

  constructor(
    task: Task,
    private readonly reporter: Reporter,
    /** Whether another worker may be given it while it waits. */
    public isMovable: boolean,
  ) {
    super(task, !task.isDurable, task.rows !== undefined);
  }

  report(news: Parameters<Reporter>[0]): ReturnType<Reporter> {
    return this.isOver ? undefined : this.reporter(news);
  }

  /** Stops it, wherever it has got to. */
  cancel(): void {
    if (this.isOver) return;
    this.isOver = true;
    this.holder?.stop(this);
  }
}
