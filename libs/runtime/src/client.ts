import type { Host, RunEnd } from '@spillway/actors';
import { JobSender, type Isolation, type Wire } from '@spillway/executor';
import { graphOf, isPipeline, show, suggest, type Pipeline, type Registry } from '@spillway/graph';
import {
  knownPipelines,
  setAsideMessages,
  Submitter,
  type Store,
  type Submission,
  type Submitted,
} from '@spillway/journal';
import type { Random } from '@spillway/policy';
import {
  allOf,
  copy,
  decodeMessage,
  isAsyncIterable,
  isFinalState,
  parseRunId,
  rowsOf,
  rowStream,
  sleep,
  UsageError,
  valueOf,
} from '@spillway/protocol';
import type { Eventually, FinalStatus, RowStream } from '@spillway/protocol';
import type * as Api from './api.ts';
import { DeadLetterOffice } from './dead-letters.ts';
import { JournalReader } from './journal-reader.ts';
import { readLossTotals } from './loss-totals.ts';
import { runElsewhere } from './online-runs.ts';
import { checkOptions } from './option-rules.ts';
import { findRuns, pageOf, parseCursor, type Cursor } from './paging.ts';
import { closedError, Results, unknownRun } from './results.ts';
import { outcomeOf, resultOf } from './run-ends.ts';
import { summaryOf, viewOf } from './views.ts';
import { Worker } from './worker.ts';

const watchEveryMs = 100;

export interface RuntimeParts {
  readonly wire: Wire;
  readonly store: Store;
  readonly registry: Registry;
  readonly isolation?: Isolation | undefined;
  readonly random: Random;
  readonly options: Api.RuntimeOptions;
}

/** The calls of a runtime. If it has pipelines, it also has a worker. */
export class Client implements Api.Runtime {
  readonly deadLetters: Api.DeadLetters;
  private readonly store: Store;
  private readonly submitter: Submitter;
  private readonly results: Results;
  private readonly reader: JournalReader;
  private readonly sender: JobSender;
  private readonly worker: Worker | undefined;
  private readonly knownNames: Set<string>;
  private closing: Promise<void> | undefined;
  private isClosed = false;

  constructor(private readonly parts: RuntimeParts) {
    const { wire, store, registry } = parts;
    this.store = store;
    this.knownNames = new Set(registry.names);
    this.submitter = new Submitter(store, wire.id);
    this.results = new Results(store, wire.id);
    this.reader = new JournalReader(store, wire.id);
    this.sender = new JobSender(wire);

    this.deadLetters = new DeadLetterOffice({
      store,
      reader: this.reader,
      isServed: (pipeline, version) => this.isServed(pipeline, version),
      checkOpen: () => this.checkOpen(),
    });
    const { sender, results, submitChild } = this;
    this.worker = registry.names.length > 0 ? new Worker({ ...parts, sender, results, submitChild }) : undefined;
  }

  async start(): Promise<void> {
    await (this.worker?.start() ?? this.store.engine.bus.flush());
  }

  async run<O>(
    pipeline: Pipeline<never, O> | string,
    input?: unknown,
    options?: Api.RunOptions,
  ): Promise<Api.RunResult<O>> {
    checkOptions('run', options);
    const { durable = true, signal, value } = options ?? {};
    const ready = this.admit(pipeline, input, options, true);
    const [name, given] = ready instanceof Promise ? await ready : ready;
    const { id, ended, cancel } = durable
      ? this.startDurable(name, given, options)
      : await this.startOnline(name, given, options);
    signal?.addEventListener('abort', cancel);
    if (signal?.aborted) cancel();
    try {
      const outcome = outcomeOf(id, await ended, value);
      return resultOf(outcome instanceof Promise ? await outcome : outcome) as Api.RunResult<O>;
    } finally {
      signal?.removeEventListener('abort', cancel);
    }
  }

  async submit(pipeline: Pipeline | string, input?: unknown, options?: Api.SubmitOptions): Promise<string> {
    checkOptions('submit', options);
    const ready = this.admit(pipeline, input, options, false);
    const [name, given] = ready instanceof Promise ? await ready : ready;
    const submitted = this.enter(name, given, this.submissionOf(options), options?.signal);
    const signal = options?.signal;
    if (signal) {
      const cancel = (): void => this.cancelWhenStored(submitted);
      const forget = (): void => signal.removeEventListener('abort', cancel);
      signal.addEventListener('abort', cancel);
      if (signal.aborted) cancel();
      this.results.wait(submitted, submitted.stored).then(forget, forget);
    }
    await submitted.stored;
    return submitted.id;
  }

  async result<T>(id: string, options?: Api.ResultOptions): Promise<Api.RunResult<T>> {
    checkOptions('result', options);
    return resultOf(await outcomeOf(id, await this.endOf(id), options?.value)) as Api.RunResult<T>;
  }

  rows<Row>(id: string): RowStream<Row> {
    const endOf = (): Promise<RunEnd> => this.endOf(id);
    return rowStream(async function* () {
      const end = await endOf();
      if (end.failure) resultOf(await outcomeOf(id, end, false));
      const batches = (end.value && rowsOf(end.value)?.batches()) ?? [[await end.value?.load()]];
      for await (const batch of batches) yield copy(batch) as Row[];
    });
  }

  async cancel(id: string): Promise<FinalStatus> {
    this.checkOpen();
    const { batch, number, run } = await this.reader.open(id);
    if (!isFinalState(run.status)) {
      await this.reader.command(batch, [{ type: 'cancel', run: number }]);
      await this.reader.follow(batch, () => isFinalState(run.status));
    }
    return run.status as FinalStatus;
  }

  async inspect(id: string): Promise<Api.RunView> {
    for await (const view of this.watch(id)) return view;
    throw unknownRun(id);
  }

  async *watch(id: string, options?: { readonly signal?: AbortSignal }): AsyncGenerator<Api.RunView> {
    this.checkOpen();
    checkOptions('watch', options);
    const { batch, number, run } = await this.reader.open(id);
    const isWanted = (): boolean => !options?.signal?.aborted && !this.closing;
    for (;;) {
      const { changes } = run;
      const holder = isFinalState(run.status) ? undefined : batch.homeOf(number).home.holder?.worker;
      yield viewOf(run, holder !== undefined && (await this.store.engine.presence.probe(holder)) !== 'gone');
      if (isFinalState(run.status)) return;
      while (run.changes === changes) {
        await sleep(this.store.clock, watchEveryMs);
        if (!isWanted()) return;
        await batch.refresh();
      }
    }
  }

  async runs(filter: Api.RunFilter & Api.PageOptions = {}): Promise<Api.Page<Api.RunSummary>> {
    this.checkOpen();
    checkOptions('runs', filter);
    const found = findRuns(this.store, 'runs', filter, parseCursor(filter.cursor));
    async function* each(): AsyncGenerator<{ cursor: Cursor; load: () => Api.RunSummary }> {
      for await (const { position, number, run } of found)
        yield { cursor: [position, number, 0], load: () => summaryOf(run) };
    }
    return pageOf(each(), filter);
  }

  async workers(): Promise<Api.Page<Api.WorkerInfo>> {
    this.checkOpen();
    const items = (await this.store.engine.presence.list()).map((bytes) => decodeMessage(bytes) as Api.WorkerInfo);
    return { items: items.sort((a, b) => a.startedAt - b.startedAt) };
  }

  async losses(filter: Omit<Api.RunFilter, 'status'> = {}): Promise<Api.LossTotal[]> {
    this.checkOpen();
    checkOptions('losses', filter);
    await this.worker?.losses.flush();
    return readLossTotals(this.store, filter);
  }

  async setAside(): Promise<Api.SetAside[]> {
    this.checkOpen();
    const messages: Api.SetAside[] = [];
    for await (const message of setAsideMessages(this.store)) if (messages.push(message) === 1000) break;
    return messages;
  }

  async idle(): Promise<void> {
    await this.submitter.flush();
    await this.worker?.idle(() => this.closing !== undefined);
  }

  close(): Promise<void> {
    const close = async (): Promise<void> => {
      await this.submitter.flush();
      await this.worker?.close();
      this.isClosed = true;
      this.store.giveUp();
      await this.submitter.flush();
      for (const part of [this.results, this.reader, this.sender]) part.close();
      await this.store.engine.close();
    };
    return (this.closing ??= close());
  }

  private checkOpen(): void {
    if (this.isClosed) throw closedError();
  }

  private endOf(id: string): Promise<RunEnd> {
    const address = parseRunId(id);
    return address ? this.results.wait(address) : Promise.reject(unknownRun(id));
  }

  /** The pipeline's name, and the run's own copy of the input. Rejects for a pipeline that nothing here could run. */
  private admit(
    pipeline: Pipeline | string,
    input: unknown,
    options: Api.RunOptions | undefined,
    isAwaited: boolean,
  ): Eventually<[string, unknown]> {
    if (this.closing) throw closedError();
    if (options?.durable === false && options.key !== undefined) {
      throw new UsageError('run: a key needs a stored run, and durable is false. Leave out one of them.');
    }
    const given = isAsyncIterable(input) ? input : copy(input, 'input');
    return allOf<unknown>([this.nameOf(pipeline, isAwaited), given]) as Eventually<[string, unknown]>;
  }

  private nameOf(pipeline: Pipeline | string, isAwaited: boolean): Eventually<string> {
    if (typeof pipeline !== 'string' && !isPipeline(pipeline))
      throw new UsageError(`${show(pipeline)} is not a pipeline. Give a pipeline, or its name.`);
    const name = typeof pipeline === 'string' ? pipeline : pipeline.name;
    const own = this.parts.registry.find(name);
    if (own && typeof pipeline !== 'string' && own !== graphOf(pipeline)) {
      throw new UsageError(`This runtime has a different pipeline named '${name}'. Rename one, or run it by name.`);
    }
    if (own) return name;
    // On a cluster a worker may be on its way. In a directory, waiting for one that nobody has started would never end.
    if (isAwaited && !this.store.engine.clustered) return this.checkServed(name);
    return typeof pipeline !== 'string' || this.knownNames.has(name) ? name : this.checkKnown(name);
  }

  private async checkKnown(name: string): Promise<string> {
    for (const known of (await knownPipelines(this.store)).names) this.knownNames.add(known);
    if (this.knownNames.has(name)) return name;
    const advice = this.knownNames.size > 0 ? suggest(name, [...this.knownNames]) : 'Start a worker that has it.';
    throw new UsageError(`There is no pipeline '${name}'. ${advice}`);
  }

  private async isServed(pipeline: string, version: string | undefined): Promise<boolean> {
    const serves = (worker: Api.WorkerInfo | undefined): boolean =>
      worker !== undefined && worker.pipelines.includes(pipeline) && (version ?? worker.version) === worker.version;
    return serves(this.worker?.info) || (await this.workers()).items.some(serves);
  }

  private async checkServed(name: string): Promise<string> {
    const served = [...new Set((await this.workers()).items.flatMap((worker) => worker.pipelines))];
    if (served.includes(name)) return name;
    const advice = served.length > 0 ? ` ${suggest(name, served)}` : '';
    throw new UsageError(
      `No open runtime has the pipeline '${name}'. Add it to the pipelines of openRuntime.${advice}`,
    );
  }

  private submissionOf({ params, key, deadlineMs }: Api.SubmitOptions = {}): Submission {
    const deadlineAt = deadlineMs === undefined ? undefined : this.store.clock.now() + deadlineMs;
    return { params: params && { ...params }, key, deadlineAt };
  }

  private enter(name: string, input: unknown, submission: Submission, signal?: AbortSignal): Submitted {
    return isAsyncIterable(input)
      ? this.submitter.submitRows(name, input, submission, signal)
      : this.submitter.submit(name, valueOf(input), submission);
  }

  private startDurable(name: string, input: unknown, options: Api.RunOptions | undefined): Started {
    const submitted = this.enter(name, input, this.submissionOf(options), options?.signal);
    return {
      id: submitted.id,
      ended: this.results.wait(submitted, submitted.stored),
      cancel: () => this.cancelWhenStored(submitted),
    };
  }

  private async startOnline(pipeline: string, given: unknown, options: Api.RunOptions | undefined): Promise<Started> {
    const { wire, store, registry } = this.parts;
    const { params, deadlineAt } = this.submissionOf(options);
    const rows: unknown[] = [];
    if (isAsyncIterable(given)) for await (const row of given) rows.push(copy(row, 'input', rows.length));
    const request = {
      id: `${store.uniqueId()}-0`,
      pipeline,
      input: valueOf(isAsyncIterable(given) ? rows : given),
      params,
      deadlineAt,
    };
    const local = registry.find(pipeline) && this.worker?.online.start(request);
    if (!local && !wire.engine.clustered) {
      throw new UsageError(
        `This runtime does not have '${pipeline}', and without NATS a run with durable: false stays in its own process. Add it to pipelines, or make the run durable.`,
      );
    }
    return { id: request.id, ...(local ?? runElsewhere(request, this.sender, wire, store.blobs)) };
  }

  private cancelWhenStored({ id, stored }: Submitted): void {
    stored
      .then(
        () => this.cancel(id),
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
  private readonly submitChild: Host['submitChild'] = (pipeline, input, submission) =>
    this.store.persist(async () => {
      const name = await this.nameOf(pipeline, false);
      const rows = rowsOf(input);
      const given = rows && rows.slices.length > 1 ? rowStream(() => rows.batches()) : await input.load();
      const { id, stored } = this.enter(name, given, submission);
      await stored;
      return id;
    }, Infinity);
}

interface Started {
  readonly id: string;
  readonly ended: Promise<RunEnd>;
  readonly cancel: () => void;
}
