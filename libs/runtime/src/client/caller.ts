import type { RunEnd } from '@spillway/actors';
import type { Cancel } from '@spillway/base';
import type { Span } from '@spillway/history';
import type { RunOptions } from '../api.ts';
import type { RunResult } from '../common-api.ts';
import { outcomeOf, resultOf } from './run-ends.ts';
import type { Waiter } from './waiters.ts';

/** A call of `run`, until it has its answer. Thousands wait at once, so it is one small object. */
export class Caller implements Waiter {
  span: Span | undefined;
  private id = '';
  private cancel: Cancel | undefined;

  constructor(
    private readonly succeed: (result: RunResult) => void,
    private readonly fail: (error: unknown) => void,
    readonly options: RunOptions | undefined,
  ) {}

  started(id: string): void {
    this.id = id;
    this.span?.identify(id);
  }

  cancelsBy(cancel: Cancel): void {
    const signal = this.options?.signal;
    signal?.addEventListener('abort', (this.cancel = cancel));
    if (signal?.aborted) cancel();
  }

  resolve(end: RunEnd): void {
    this.span?.end(end.status, end.failure);
    this.release();
    try {
      const outcome = outcomeOf(this.id, end, this.options?.value);
      if (outcome instanceof Promise) outcome.then(resultOf).then(this.succeed, this.fail);
      else this.succeed(resultOf(outcome));
    } catch (error) {
      this.fail(error);
    }
  }

  reject(error: unknown): void {
    this.span?.end('failed');
    this.release();
    this.fail(error);
  }

  private release(): void {
    if (this.cancel) this.options?.signal?.removeEventListener('abort', this.cancel);
  }
}
