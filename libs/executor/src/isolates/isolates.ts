import { once } from 'node:events';
import { MessageChannel, receiveMessageOnPort, type MessagePort } from 'node:worker_threads';
import type { AnyFunction } from '@spillway/graph';
import type { Cancel, Clock, Logger } from '@spillway/base';
import { decode, encode } from '@spillway/values';
import pLimit, { type LimitFunction } from 'p-limit';
import type { Piscina } from 'piscina';
import type { CallContext } from '../invoke/call-context.ts';
import { Thrown, type StartedCall } from '../invoke/invoke.ts';
import type { Abort, CallNews, CallOutcome, IsolatedCall, LogLine } from './isolate-messages.ts';
import type { Job } from '../invoke/job.ts';

/** How long an aborted call has before its thread is killed. A slow load is worth waiting for: the next call needs it. */
const killAfterMs = { started: 500, loading: 30_000 };
const closeWithinMs = 5000;

/** What a worker needs to run handlers in threads. */
export interface Isolation {
  /** The URL of the script that the threads start from. */
  readonly entry: string;
  readonly threads: number;
  /** For each pipeline that has an isolated node, the path of a module that has it. */
  readonly modules: ReadonlyMap<string, string>;
}

/** Calls handlers in threads, one call to a thread, and kills the thread of a call that ignores its signal. */
export class Isolates {
  private pool: Promise<Piscina<IsolatedCall, CallOutcome>> | undefined;
  /** Calls wait here, since the pool does not replace a dead thread for the sake of those in its own queue. */
  private readonly inTurn: LimitFunction;
  private readonly threadPorts = new Set<MessagePort>();
  private isClosed = false;

  constructor(
    private readonly isolation: Isolation,
    private readonly clock: Clock,
    private readonly logger: Logger,
  ) {
    this.inTurn = pLimit(isolation.threads);
  }

  /** Stands for the job's handler. It resolves with a `StartedCall` once a thread has begun the call, or never will. */
  proxyFor(job: Job): AnyFunction {
    return (...given) =>
      new Promise<StartedCall>((resolve) => {
        const context = given.pop() as CallContext;
        const started = (): void => resolve({ result });
        const result = this.inTurn(() => this.call(job, context, given, started));
        result.then(started, started);
      });
  }

  /** Closes the handlers that the threads have opened, and ends the threads. */
  async close(): Promise<void> {
    this.isClosed = true;
    const pool = await this.pool?.catch(() => undefined);
    if (!pool) return;
    const closed = [...this.threadPorts].map((port) => (port.postMessage('close'), once(port, 'close')));
    await new Promise<void>((resolve) => {
      const cancel = this.clock.at(this.clock.now() + closeWithinMs, resolve);
      void Promise.all(closed).then(cancel).then(resolve);
    });
    await pool.destroy();
  }

  private async call(job: Job, context: CallContext, given: unknown[], started: () => void): Promise<unknown> {
    const { signal, attempt, idempotencyKey } = context;
    if (this.isClosed) throw new Error('The runtime is closed.');
    const pool = await (this.pool ??= this.openPool());
    signal.throwIfAborted();
    const { input: _input, others: _others, rows: _rows, ...task } = job.task;
    const module = this.isolation.modules.get(task.pipeline) as string;
    const { port1: port, port2 } = new MessageChannel();
    const killer = new AbortController();
    let phase: keyof typeof killAfterMs = 'loading';
    let spare: Cancel | undefined;
    const killSoon = (): void => {
      spare?.();
      spare = this.clock.at(this.clock.now() + killAfterMs[phase], () => killer.abort());
    };
    const abort = (): void => {
      const { name, message } = signal.reason as Error;
      port.postMessage({ name, message } satisfies Abort);
      killSoon();
    };
    const hear = (news: CallNews): void => {
      if (news.type === 'threadOpened') return this.adopt(news.port);
      if (news.type === 'progress') return context.progress(news.progress.done, news.progress.total);
      phase = 'started';
      if (signal.aborted) killSoon();
      started();
    };
    const call = { module, task, worker: job.tools.worker, attempt, idempotencyKey, given: encode(given), port: port2 };
    signal.addEventListener('abort', abort);
    port.on('message', hear);
    try {
      const outcome = await pool.run(call, { signal: killer.signal, transferList: [port2] }).catch((error: unknown) => {
        if (!signal.aborted) job.crashed(error instanceof Error ? error.message : String(error));
        throw error;
      });
      // The thread knows only this machine's date.
      if ('failure' in outcome) return new Thrown({ ...outcome.failure, at: this.clock.date() });
      return resultOf(job, given, decode(outcome.value));
    } finally {
      // The outcome comes by another channel, and may overtake the news.
      for (let left; (left = receiveMessageOnPort(port));) hear(left.message as CallNews);
      signal.removeEventListener('abort', abort);
      spare?.();
      port.close();
    }
  }

  private adopt(port: MessagePort): void {
    this.threadPorts.add(port);
    port.on('message', ({ level, fields, message }: LogLine) => this.logger[level](fields, message));
    port.on('close', () => this.threadPorts.delete(port));
    port.unref();
  }

  private async openPool(): Promise<Piscina<IsolatedCall, CallOutcome>> {
    const { Piscina } = await import('piscina');
    const pool = new Piscina<IsolatedCall, CallOutcome>({
      filename: this.isolation.entry,
      minThreads: 0,
      maxThreads: this.isolation.threads,
      idleTimeout: Infinity,
      // Otherwise an idle thread's event loop stands still, and with it the connections that its handlers have opened.
      atomics: 'disabled',
      recordTiming: false,
    });
    pool.on('error', (error: unknown) => this.logger.error({ err: error }, 'An isolated thread died between calls.'));
    return pool;
  }
}

/** A batched lookup's matches come by the place of their key. */
function resultOf(job: Job, [keys]: readonly unknown[], value: unknown): unknown {
  if (typeof job.node.handler !== 'object' || !(value instanceof Map)) return value;
  return new Map((keys as unknown[]).map((key, at) => [key, value.get(at)]));
}
