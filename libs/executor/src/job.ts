import type { AnyFunction, Node } from '@spillway/graph';
import type { Clock, Logger, Reporter, Task } from '@spillway/protocol';

interface Abortable {
  abort(reason: Error): void;
}

/** What the calls of one task share. */
export class Job {
  /** Why it was stopped, if it was. */
  reason: Error | undefined;
  /** Set when the worker is draining: start no more rows. */
  isWindingDown = false;
  private controllers: Set<Abortable> | undefined;

  constructor(
    readonly task: Task,
    readonly node: Node,
    readonly report: Reporter,
    readonly tools: Tools,
  ) {}

  abort(reason: Error): void {
    this.reason ??= reason;
    for (const controller of this.controllers ?? []) controller.abort(reason);
  }

  watch(controller: Abortable): void {
    if (this.reason) controller.abort(this.reason);
    else (this.controllers ??= new Set()).add(controller);
  }

  unwatch(controller: Abortable): void {
    this.controllers?.delete(controller);
  }
}

export interface Tools {
  readonly worker: string;
  readonly clock: Clock;
  readonly logger: Logger;
  /** The function behind a node's handler. It is a promise while a class is being opened. */
  functionOf(node: Node): AnyFunction | Promise<AnyFunction>;
}
