import { paramIn, type Context } from '@spillway/graph';
import { parseBoolean, parseNumber } from '@spillway/policy';
import { DefinitionError, type Logger, type LogMethod } from '@spillway/base';
import { withLoggableErrors } from '@spillway/failures';
import type { ParamValue } from '@spillway/history';
import { copy, digest } from '@spillway/values';
import { GivenRows } from './given-rows.ts';
import type { Job } from './job.ts';

/** Made for every row, so all but the plain fields are worked out only when they are read. */
export class CallContext implements Context {
  #controller: AbortController | undefined;
  #reason: Error | undefined;
  #isOver = false;
  readonly #job: Job;
  #identity: unknown;
  #input: unknown;
  #endsAt = Infinity;
  readonly #at: number | undefined;

  /** `identity` tells the call from others of its task. `input` is the original, which the handler cannot change. Of given rows it is all, or the one `at` a place. */
  constructor(
    job: Job,
    readonly attempt: number,
    identity: unknown,
    input: unknown,
    at?: number,
  ) {
    this.#at = at;
    this.#job = job;
    this.#identity = identity;
    this.#input = input;
  }

  get runId(): string {
    return this.#job.task.runId;
  }

  get revision(): number {
    return this.#job.task.revision;
  }

  get path(): string {
    return this.#job.task.path;
  }

  get signal(): AbortSignal {
    if (!this.#controller) {
      this.#controller = new AbortController();
      if (this.#reason) this.#controller.abort(this.#reason);
      else if (!this.#isOver) this.#job.watch(this.#controller);
    }
    return this.#controller.signal;
  }

  get idempotencyKey(): string {
    const { runId, path, salt } = this.#job.task;
    const input = this.#input instanceof GivenRows ? this.#input.rows : this.#input;
    const own = this.#at === undefined ? input : (input as unknown[])[this.#at];
    return digest([runId, path, salt, this.#identity, own]);
  }

  get remainingMs(): number {
    return Math.max(0, Math.min(this.#endsAt, this.#job.task.deadlineAt) - this.#job.tools.clock.now());
  }

  get log(): Logger {
    const { runId, path, attempt } = this;
    const { logger } = this.#job.tools;
    const at =
      (level: keyof Logger): LogMethod =>
      (fields: Record<string, unknown> | string, message?: string) =>
        typeof fields === 'string'
          ? logger[level]({ runId, path, attempt }, fields)
          : logger[level]({ ...withoutCredentials(fields), runId, path, attempt }, message ?? '');
    return { debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error') };
  }

  get get(): Context['get'] {
    return ((name: string, fallback?: ParamValue) => {
      const value = paramIn(this.#job.task.params, name);
      if (value === undefined || fallback === undefined) return value ?? fallback;
      const parse = { number: parseNumber, boolean: parseBoolean }[typeof fallback as string] ?? String;
      const parsed = parse(value);
      if (parsed !== undefined) return parsed;
      throw new DefinitionError(`The param '${name}' is ${JSON.stringify(value)}. Set it to a ${typeof fallback}.`);
    }) as Context['get'];
  }

  get progress(): Context['progress'] {
    return (done, total) => {
      if (!this.#isOver) void this.#job.report({ type: 'progress', progress: copy({ done, total }, 'progress') });
    };
  }

  /** For making the same call once more. */
  static again(context: CallContext): CallContext {
    return new CallContext(context.#job, context.attempt, context.#identity, context.#input, context.#at);
  }

  /** The calls of a reduce share one context, and each has the idempotency key of its row. */
  static moveTo(context: CallContext, place: number, row: unknown): void {
    context.#identity = place;
    context.#input = row;
  }

  static limit(context: CallContext, endsAt: number): void {
    context.#endsAt = endsAt;
  }

  static wasStopped(context: CallContext): boolean {
    return context.#reason !== undefined;
  }

  /** With a reason, its signal is aborted. */
  static end(context: CallContext, reason?: Error): void {
    context.#isOver = true;
    context.#reason ??= reason;
    if (!context.#controller) return;
    context.#job.unwatch(context.#controller);
    if (reason) context.#controller.abort(reason);
  }
}

/** A logger prints every field of an error, and that of an HTTP client holds the request's headers. */
function withoutCredentials(fields: Record<string, unknown>): Record<string, unknown> {
  return withLoggableErrors(fields instanceof Error ? { err: fields } : { ...fields }) as Record<string, unknown>;
}
