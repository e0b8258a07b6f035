import type { Host, RunEnd } from '@spillway/actors';
import type { JobSender, Wire } from '@spillway/executor';
import type { Pipeline, Registry } from '@spillway/graph';
import { Submitter, type Store, type Submission, type Submitted } from '@spillway/journal';
import {
  allOf,
  copy,
  isAsyncIterable,
  isTracing,
  rowsOf,
  rowStream,
  startSpan,
  UsageError,
  valueOf,
  type Eventually,
  type Fault,
  type Span,
} from '@spillway/protocol';
import type * as Api from './api.ts';
import type { Directory } from './directory.ts';
import { checkedFaults } from './faults.ts';
import { runElsewhere, type OnlineRuns } from './online-runs.ts';
import { checkCombination, checkOptions } from './option-rules.ts';
import { closedError, type Results } from './results.ts';
import { outcomeOf, resultOf } from './run-ends.ts';

export interface LauncherParts {
  readonly wire: Wire;
  readonly store: Store;
  readonly registry: Registry;
  readonly directory: Directory;
  readonly results: Results;
  readonly sender: JobSender;
  /** This process's supervisor of runs that are not durable, if it has one. */
  online(): OnlineRuns | undefined;
  cancel(id: string): Promise<unknown>;
}

/** Starts runs: durable or not, for a caller or for an async call. */
export class Launcher {
  /** From then on, only child runs are started. */
  isClosing = false;
  private readonly store: Store;
  private readonly submitter: Submitter;

  constructor(private readonly parts: LauncherParts) {
    this.store = parts.store;
    this.submitter = new Submitter(parts.store, parts.wire.id);
  }

  async run<O>(
    pipeline: Pipeline<never, O> | string,
    input?: unknown,
    options?: Api.RunOptions,
  ): Promise<Api.RunResult<O>> {
    checkOptions('run', options);
    const { durable = true, signal, value } = options ?? {};
    const ready = this.admit(pipeline, input, options, true);
    const [name, given, faults] = ready instanceof Promise ? await ready : ready;
    const span = callerSpan('call', name);
    let cancel: (() => void) | undefined;
    try {
      const submission = this.submissionOf(options, faults, span);
      const started = durable
        ? this.startDurable(name, given, submission, signal)
        : await this.startOnline(name, given, submission);
      span?.identify(started.id);
      signal?.addEventListener('abort', (cancel = started.cancel));
      if (signal?.aborted) started.cancel();
      const end = await started.ended;
      span?.end(end.status, end.failure);
      const outcome = outcomeOf(started.id, end, value);
      return resultOf(outcome instanceof Promise ? await outcome : outcome) as Api.RunResult<O>;
    } finally {
      span?.end('failed');
      if (cancel) signal?.removeEventListener('abort', cancel);
    }
  }

  async submit(pipeline: Pipeline | string, input?: unknown, options?: Api.SubmitOptions): Promise<string> {
    checkOptions('submit', options);
    const ready = this.admit(pipeline, input, options, false);
    const [name, given, faults] = ready instanceof Promise ? await ready : ready;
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
      this.parts.results.wait(submitted, submitted.stored).then(forget, forget);
    }
    await submitted.stored;
    return submitted.id;
  }

  /** Resolves when the runs submitted so far are stored, or have failed to be. */
  flush(): Promise<void> {
    return this.submitter.flush();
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
    const given = isAsyncIterable(input) ? input : copy(input, 'input');
    const name = directory.nameOf(pipeline, isAwaited);
    const faults = options?.faults;
    if (!faults?.length) return allOf<unknown>([name, given]) as Eventually<Admitted>;
    return Promise.resolve(name).then(async (known) => [
      known,
      given,
      checkedFaults(known, faults, await directory.describe(pipeline)),
    ]);
  }

  private submissionOf(options: Api.SubmitOptions = {}, faults?: Fault[], span?: Span): Submission {
    const { params, key, deadlineMs, startAt, delayMs = 0 } = options;
    const now = this.store.clock.now();
    const start = Math.max(now, startAt === undefined ? now + Math.ceil(delayMs) : Math.ceil(Number(startAt)));
    const deadlineAt = deadlineMs === undefined ? undefined : start + deadlineMs;
    let submission: Submission = { params: params && { ...params }, key, deadlineAt };
    if (start > now) submission = { ...submission, startAt: start };
    if (faults) submission = { ...submission, faults };
    return span ? { ...submission, trace: span.asParent } : submission;
  }

  private enter(name: string, input: unknown, submission: Submission, signal?: AbortSignal): Submitted {
    return isAsyncIterable(input)
      ? this.submitter.submitRows(name, input, submission, signal)
      : this.submitter.submit(name, valueOf(input), submission);
  }

  private startDurable(name: string, input: unknown, submission: Submission, signal?: AbortSignal): Started {
    const submitted = this.enter(name, input, submission, signal);
    return {
      id: submitted.id,
      ended: this.parts.results.wait(submitted, submitted.stored),
      cancel: () => this.cancelWhenStored(submitted),
    };
  }

  private async startOnline(pipeline: string, given: unknown, submission: Submission): Promise<Started> {
    const { wire, store, registry } = this.parts;
    const { params, deadlineAt, faults, trace } = submission;
    const rows: unknown[] = [];
    if (isAsyncIterable(given)) for await (const row of given) rows.push(copy(row, 'input', rows.length));
    const request = {
      id: `${store.uniqueId()}-0`,
      pipeline,
      input: valueOf(isAsyncIterable(given) ? rows : given),
      params,
      deadlineAt,
      faults,
      trace,
    };
    const local = registry.find(pipeline) && this.parts.online()?.start(request);
    if (!local && !wire.engine.clustered) {
      throw new UsageError(
        `This runtime does not have '${pipeline}', and without NATS a run with durable: false stays in its own process. Add it to pipelines, or make the run durable.`,
      );
    }
    return { id: request.id, ...(local ?? runElsewhere(request, this.parts.sender, wire, store.blobs)) };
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
      const given = rows && rows.slices.length > 1 ? rowStream(() => rows.batches()) : await input.load();
      const { id, stored } = this.enter(name, given, submission);
      await stored;
      return id;
    }, Infinity);
}

function callerSpan(verb: 'call' | 'submit', pipeline: string): Span | undefined {
  return isTracing() ? startSpan(`${verb} ${pipeline}`, 'active', { path: pipeline }) : undefined;
}

/** The pipeline's name, and the run's own copies of the input and of what it rehearses. */
type Admitted = [name: string, input: unknown, faults?: Fault[]];

interface Started {
  readonly id: string;
  readonly ended: Promise<RunEnd>;
  readonly cancel: () => void;
}
