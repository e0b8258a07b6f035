import type { Rostered } from '@spillway/base';
import type { Reporter, Task } from '@spillway/history';

/** A task that waits for a slot, or has one. */
export class Ticket implements Rostered {
  rosterPlace = -1;
  isOver = false;
  /** Whatever has it at the moment. */
  holder: { stop(): void } | undefined;

  constructor(
    readonly task: Task,
    private readonly reporter: Reporter,
    /** Whether another worker may be given it while it waits. */
    readonly isMovable: boolean,
  ) {}

  report(news: Parameters<Reporter>[0]): ReturnType<Reporter> {
    return this.isOver ? undefined : this.reporter(news);
  }

  /** Stops it, wherever it has got to. */
  cancel(): void {
    if (this.isOver) return;
    this.isOver = true;
    this.holder?.stop();
  }
}
