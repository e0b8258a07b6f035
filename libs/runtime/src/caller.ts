import type { RunEnd } from '@spillway/actors';
import type { Cancel, Span } from '@spillway/protocol';
import type { RunOptions, RunOutcome, RunResult } from './api.ts';
import { outcomeOf } from './run-ends.ts';
import { RunError } from './run-error.ts';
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
      if (outcome instanceof Promise) outcome.then((loaded) => this.answer(loaded)).catch(this.fail);
      else this.answer(outcome);
    } catch (error) {
      this.fail(error);
    }
  }

  reject(error: unknown): void {
    this.span?.end('failed');
    this.release();
    this.fail(error);
  }

  private answer(outcome: RunOutcome): void {
    if (outcome.failure) this.fail(new RunError(outcome, outcome.failure));
    else this.succeed(outcome as RunResult);
  }

  private release(): void {
    if (this.cancel) this.options?.signal?.removeEventListener('abort', this.cancel);
  }
}
