import type { MessagePort } from 'node:worker_threads';
import type { Failure, Logger } from '@spillway/base';
import type { Report, Task } from '@spillway/history';

/** One call of an isolated handler, as its thread gets it. */
export interface IsolatedCall {
  /** The path of a module that has the task's pipeline. */
  readonly module: string;
  readonly task: Omit<Task, 'input' | 'others' | 'rows'>;
  readonly worker: string;
  readonly attempt: number;
  readonly idempotencyKey: string;
  /** The encoded arguments that come before the context. */
  readonly given: Uint8Array;
  /** Takes `CallNews` out, and an `Abort` in. */
  readonly port: MessagePort;
}

export type CallOutcome = { readonly value: Uint8Array } | { readonly failure: Failure };

export type CallNews =
  /** Sent with a thread's first call. The port lasts as long as the thread: `LogLine`s come out, and any message closes it. */
  | { readonly type: 'threadOpened'; readonly port: MessagePort }
  | { readonly type: 'started' }
  | Extract<Report, { type: 'progress' }>;

export interface Abort {
  readonly name: string;
  readonly message: string;
}

export interface LogLine {
  readonly level: keyof Logger;
  readonly fields: Record<string, unknown>;
  readonly message: string;
}
