import type { AnyFunction, Node } from '@spillway/graph';
import type { Clock, Logger } from '@spillway/base';
import type { Report, Reporter, Task } from '@spillway/history';
import type { ResultCache } from '../cache/result-cache.ts';
import type { Hedges } from '../protection/hedges.ts';

interface Abortable {
  abort(reason: Error): void;
}

/** What the calls of one task share. */
export class Job {
  /** Why it was stopped, if it was. */
  reason: Error | undefined;
  /** What became of the thread of one of its calls, if that died. */
  crash: string | undefined;
  private controllers: Set<Abortable> | undefined;

  constructor(
    readonly task: Task,
    readonly node: Node,
    private readonly listener: { readonly report: Reporter },
    readonly tools: Tools,
  ) {}

  report(news: Report): Promise<void> | undefined {
    return this.listener.report(news);
  }

  /** Whether a chunk should start no more rows. */
  isWindingDown?(): boolean;

  /** Called between the rows of a chunk, where it may be told to wind down. */
  rowEnded?(now: number): void;

  abort(reason: Error): void {
    this.reason ??= reason;
    for (const controller of this.controllers ?? []) controller.abort(reason);
  }

  crashed(how: string): void {
    this.crash ??= how;
    this.abort(new DOMException('The thread of another call has died.', 'AbortError'));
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
  /** Absent in a thread, whose calls are hedged from outside. */
  readonly hedges?: Hedges;
  /** Absent in a thread too. */
  readonly cache?: ResultCache | undefined;
  /** The function behind the job's handler. It is a promise while a class is being opened. */
  functionOf(job: Job): AnyFunction | Promise<AnyFunction>;
}
