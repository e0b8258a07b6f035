import type { Host } from '@spillway/actors';
import type { JobSender, Wire } from '@spillway/executor';
import type { Pipeline, Registry } from '@spillway/graph';
import { deadlineOf, Submitter, type OwnRuns, type Store, type Submission, type Submitted } from '@spillway/journal';
import { UsageError, type Eventually } from '@spillway/base';
import { isTracing, startSpan, type Fault, type Span } from '@spillway/history';
import { copy, hasTables, isAsyncIterable, rowsOf, snapshotOf, tablesOf, tableStream } from '@spillway/values';
import { untilAborted, valueOf, type Value } from '@spillway/values';
import type * as Api from '../api.ts';
import type { RunResult } from '../common-api.ts';
import { Caller } from './caller.ts';
import type { Directory } from '../queries/directory.ts';
import { checkedFaults } from './faults.ts';
import { runElsewhere, type OnlineRuns } from '../worker/online-runs.ts';
import { checkCombination, checkOptions } from '../option-rules.ts';
import { closedError, type Results } from './results.ts';
import type { Waiter } from './waiters.ts';

export interface LauncherParts {
  readonly wire: Wire;
  readonly store: Store;
  readonly registry: Registry;
  readonly directory: Directory;
  readonly results: Results;
  readonly sender: JobSender;
  readonly own: OwnRuns | undefined;
  /** This process's supervisor of runs that are not durable, if it has one. */
  online(): OnlineRuns | undefined;
  cancel(id: string): Promise<unknown>;
}

/** Starts runs: durable or not, for a caller or for an async call. */
export class Launcher {
  /** From then on, only child runs are started. */
  private isClosing = false;
  private readonly store: Store;
  private readonly submitter: Submitter;

  constructor(private readonly parts: LauncherParts) {
    this.store = parts.store;
    this.submitter = new Submitter(parts.store, parts.wire.id);
  }

  run<O>(pipeline: Pipeline<never, O> | string, input?: unknown, options?: Api.RunOptions): Promise<RunResult<O>> {
    return new Promise<RunResult>((resolve, reject) => {
      checkOptions('run', options);
      const caller = new Caller(resolve, reject, options);
      const ready = this.admit(pipeline, input, options, true);
      if (ready instanceof Promise) ready.then((admitted) => this.start(admitted, caller), reject);
      else this.start(ready, caller);
    }) as Promise<RunResult<O>>;
  }

  async submit(pipeline: Pipeline | string, input?: unknown, options?: Api.SubmitOptions): Promise<string> {
    checkOptions('submit', options);
    const ready = this.admit(pipeline, input, options, false);
    const { name, given, faults } = ready instanceof Promise ? await ready : ready;
    const span = callerSpan('submit', name);
    const submitted = this.enter(name, given, this.submissionOf(options, faults, span), options?.signal);
    span?.identify(submitted.id);
    if (span)
      submitted.stored.then(
        () => span.end('submitted'),
        () => span.end('failed'),
      );
    const signal = options?.signal;
    if (signal) {
      const cancel = (): void => this.cancelWhenStored(submitted);
      const forget = (): void => signal.removeEventListener('abort', cancel);
      signal.addEventListener('abort', cancel);
      if (signal.aborted) cancel();
      this.awaitEnd({ resolve: forget, reject: forget }, submitted, isKeyedStream(given, options));
    }
    await submitted.stored;
    return submitted.id;
  }

  /** Resolves when the runs submitted so far are stored, or have failed to be. */
  flush(): Promise<void> {
    return this.submitter.flush();
  }

  /** Starts no more runs for callers, and waits for those on their way. A streamed input has `drainMs` to end. */
  async close(drainMs: number): Promise<void> {
    const { clock } = this.store;
    this.isClosing = true;
    const cancel = clock.at(clock.now() + drainMs, () => {
      const message = 'The runtime was closed before the input had ended, so there is no run. Submit it again.';
      this.submitter.abortUploads(new UsageError(message, { code: 'closed' }));
    });
    await this.flush();
    cancel();
  }

  /** Rejects for a pipeline that nothing here could run, and for a fault that could never happen. */
  private admit(
    pipeline: Pipeline | string,
    input: unknown,
    options: Api.RunOptions | undefined,
    isAwaited: boolean,
  ): Eventually<Admitted> {
    if (this.isClosing) throw closedError();
    if (options) checkCombination(isAwaited ? 'run' : 'submit', options);
    const { directory } = this.parts;
    const isDurable = options?.durable ?? true;
    const given = isAsyncIterable(input)
      ? input
      : isDurable
        ? snapshotOf(input, 'input')
        : valueOf(copy(input, 'input'));
    const name = directory.nameOf(pipeline, isAwaited);
    const faults = options?.faults?.length ? options.faults : undefined;
    if (typeof name === 'string' && !faults) return { name, given };
    return Promise.resolve(name).then(async (known) => ({
      name: known,
      given,
      faults: faults && checkedFaults(known, faults, await directory.describe(pipeline)),
    }));
  }

  private submissionOf(options: Api.SubmitOptions | undefined, faults?: Fault[], span?: Span): Submission {
    if (!options && !span) return {};
    const { params, key, deadlineMs, startAt, delayMs = 0 } = options ?? {};
    const now = this.store.clock.date();
    const start = Math.max(now, startAt === undefined ? now + Math.ceil(delayMs) : Math.ceil(Number(startAt)));
    const deadlineAt = deadlineMs === undefined ? undefined : start + deadlineMs;
    let submission: Submission = { params: params && { ...params }, key, deadlineAt };
    if (deadlineAt !== undefined) submission = { ...submission, deadlineMs };
    if (start > now) submission = { ...submission, startAt: start };
    if (faults) submission = { ...submission, faults };
    return span ? { ...submission, trace: span.asParent } : submission;
  }

  private enter(name: string, input: Given, submission: Submission, signal?: AbortSignal): Submitted {
    const submitted = isAsyncIterable(input)
      ? this.submitter.submitRows(name, input, submission, signal)
      : this.submitter.submit(name, input, submission);
    this.parts.own?.add(submitted.batch);
    return submitted;
  }

  private start({ name, given, faults }: Admitted, caller: Caller): void {
    const { options } = caller;
    try {
      const submission = this.submissionOf(options, faults, (caller.span = callerSpan('call', name)));
      if (options?.durable ?? true) this.startDurable(name, given, submission, caller);
      else if (!isAsyncIterable(given)) this.startOnline(name, given, submission, caller);
      else
        gather(options?.signal ? untilAborted(given, options.signal) : given)
          .then((rows) => this.startOnline(name, rows, submission, caller))
          .catch((error: unknown) => caller.reject(error));
    } catch (error) {
      caller.reject(error);
    }
  }

  private startDurable(name: string, input: Given, submission: Submission, caller: Caller): void {
    const signal = caller.options?.signal;
    const submitted = this.enter(name, input, submission, signal);
    caller.started(submitted.id);
    if (signal) caller.cancelsBy(() => this.cancelWhenStored(submitted));
    this.awaitEnd(caller, submitted, isKeyedStream(input, submission));
  }

  /** Those who wait for one batch fail together, so one that `mayFailAlone` joins them only when its run is stored. */
  private awaitEnd(waiter: Waiter, submitted: Submitted, mayFailAlone: boolean): void {
    const { results } = this.parts;
    if (!mayFailAlone) return results.tell(waiter, submitted, submitted.stored);
    submitted.stored.then(
      () => results.tell(waiter, submitted),
      (error: unknown) => waiter.reject(error),
    );
  }

  private startOnline(pipeline: string, input: Value, submission: Submission, caller: Caller): void {
    const { wire, store, registry } = this.parts;
    const { params, faults, trace } = submission;
    const deadlineAt = deadlineOf(wire.clock, submission, 0);
    const request = { id: `${store.uniqueId()}-0`, pipeline, input, params, deadlineAt, faults, trace };
    const local = registry.find(pipeline) && this.parts.online()?.start(request);
    if (!local && !wire.engine.clustered) {
      throw new UsageError(
        `This runtime does not have '${pipeline}', and without NATS a run with durable: false stays in its own process. Add it to pipelines, or make the run durable.`,
      );
    }
    const { ended, cancel } = local ?? runElsewhere(request, this.parts.sender, wire, store.blobs);
    caller.started(request.id);
    caller.cancelsBy(cancel);
    ended.then(
      (end) => caller.resolve(end),
      (error: unknown) => caller.reject(error),
    );
  }

  private cancelWhenStored({ id, stored }: Submitted): void {
    stored
      .then(
        () => this.parts.cancel(id),
        () => undefined,
      )
      .catch((error: unknown) =>
        this.store.logger.error({ runId: id }, `The run could not be cancelled. ${(error as Error).message}`),
      );
  }

  /**
   * The child gets a copy of its input, so that it outlives its parent. Its key makes it safe to submit again, for as long as
   * an outage lasts: the parent has been accepted, and must not fail for that.
   */
  readonly submitChild: Host['submitChild'] = (pipeline, input, submission) =>
    this.store.persist(async () => {
      const name = await this.parts.directory.nameOf(pipeline, false);
      const rows = rowsOf(input);
      const isStreamed = rows && (rows.slices.length > 1 || hasTables(input));
      const given = isStreamed ? tableStream(() => tablesOf(input)) : valueOf(await input.load());
      const { id, stored } = this.enter(name, given, submission);
      await stored;
      return id;
    }, Infinity);
}

function callerSpan(verb: 'call' | 'submit', pipeline: string): Span | undefined {
  return isTracing() ? startSpan(`${verb} ${pipeline}`, 'active', { path: pipeline }) : undefined;
}

function isKeyedStream(input: Given, options: Pick<Submission, 'key'> | undefined): boolean {
  return options?.key !== undefined && isAsyncIterable(input);
}

async function gather(stream: AsyncIterable<unknown>): Promise<Value> {
  const rows: unknown[] = [];
  for await (const row of stream) rows.push(copy(row, 'input', rows.length));
  return valueOf(rows);
}

type Given = Value | AsyncIterable<unknown>;

/** The pipeline's name, and the run's own copies of the input and of what it rehearses. */
interface Admitted {
  readonly name: string;
  readonly given: Given;
  readonly faults?: Fault[] | undefined;
}
