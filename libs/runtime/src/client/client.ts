import { rowsSoFar, type RunEnd } from '@spillway/actors';
import { JobSender, type Isolation, type Wire } from '@spillway/executor';
import type { Pipeline, Registry } from '@spillway/graph';
import { activityKeptMs, OwnRuns, removeIfDamaged, setAsideMessages, type Store } from '@spillway/journal';
import type { Random } from '@spillway/policy';
import { sleep, UsageError } from '@spillway/base';
import { isFinalState, parseRunId, type FinalStatus, type RunStatus } from '@spillway/history';
import { nothing, tablesOf, tableStream, type RowStream, type Table } from '@spillway/values';
import type * as Api from '../api.ts';
import type { Cache } from '../cache-api.ts';
import type { Page, PageOptions, RunFilter, RunResult } from '../common-api.ts';
import type { DeadLetters } from '../letters-api.ts';
import { CacheOffice } from './cache-office.ts';
import { DeadLetterOffice } from './dead-letters.ts';
import { EarlyResults } from './early-results.ts';
import { Directory } from '../queries/directory.ts';
import type { Overview, PipelineInfo, Timeline, TimelineOptions } from '../insight-api.ts';
import { JournalReader } from '../queries/journal-reader.ts';
import { Launcher } from './launcher.ts';
import { LetterSummaries } from '../queries/letter-summaries.ts';
import { readLossTotals } from '../metrics/loss-totals.ts';
import { metricsText } from '../metrics/metrics.ts';
import { checkOptions } from '../option-rules.ts';
import { readOverview } from '../queries/overview.ts';
import { readPipelines } from '../queries/pipeline-info.ts';
import { closedError, Results, unknownRun } from './results.ts';
import { outcomeOf, resultOf } from './run-ends.ts';
import { findRuns } from '../queries/run-search.ts';
import { timelineOf } from '../queries/timeline.ts';
import { viewOf } from '../queries/views.ts';
import { Worker } from '../worker/worker.ts';
import { RunControl } from './run-control.ts';
import { Jobs } from './jobs.ts';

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
  readonly deadLetters: DeadLetters;
  readonly cache: Cache;
  /** For the command line. */
  readonly jobs: Jobs;
  private readonly store: Store;
  private readonly launcher: Launcher;
  private readonly control: RunControl;
  private readonly own: OwnRuns | undefined;
  private readonly results: Results;
  private readonly earlyResults: EarlyResults;
  private readonly reader: JournalReader;
  private readonly sender: JobSender;
  private readonly worker: Worker | undefined;
  private readonly directory: Directory;
  private readonly letters: LetterSummaries;
  private readonly drainMs: number;
  private closing: Promise<void> | undefined;
  private isClosed = false;

  constructor(parts: RuntimeParts) {
    const { wire, store, registry } = parts;
    this.store = store;
    this.drainMs = parts.options.drainMs ?? 25_000;
    const own = (this.own = parts.options.ownRunsOnly ? new OwnRuns(store) : undefined);
    const results = (this.results = new Results(store, wire.id));
    const reader = (this.reader = new JournalReader(store, wire.id, own));
    const sender = (this.sender = new JobSender(wire));
    const directory = (this.directory = new Directory(store, registry, () => this.worker?.info));
    this.launcher = new Launcher({
      wire,
      store,
      registry,
      directory,
      results,
      sender,
      own,
      online: () => this.worker?.online,
      cancel: (id) => this.cancel(id),
    });
    this.jobs = new Jobs(store, reader);
    this.control = new RunControl({ store, reader, directory, results });
    const summaries = (this.letters = new LetterSummaries(store));
    this.deadLetters = new DeadLetterOffice({ store, reader, summaries, directory, checkOpen: () => this.checkOpen() });
    this.cache = new CacheOffice(store, () => this.checkOpen());
    const { submitChild } = this.launcher;
    const earlyResults = (this.earlyResults = new EarlyResults(store.clock));
    const workerParts = { ...parts, sender, results, earlyResults, submitChild, own };
    if (registry.names.length > 0) this.worker = new Worker(workerParts);
  }

  async start(): Promise<void> {
    await (this.worker?.start() ?? this.store.engine.bus.flush());
  }

  run<O>(pipeline: Pipeline<never, O> | string, input?: unknown, options?: Api.RunOptions): Promise<RunResult<O>> {
    return this.launcher.run(pipeline, input, options);
  }

  submit(pipeline: Pipeline | string, input?: unknown, options?: Api.SubmitOptions): Promise<string> {
    return this.launcher.submit(pipeline, input, options);
  }

  async result<T>(id: string, options?: Api.WaitOptions): Promise<RunResult<T>> {
    checkOptions('result', options);
    return resultOf(await outcomeOf(id, await this.endOf(id, options?.signal), options?.value)) as RunResult<T>;
  }

  rows<Row>(id: string, options?: Api.RowsOptions): RowStream<Row> {
    checkOptions('rows', options);
    if (options?.partial) return tableStream(() => this.tablesSoFar(id));
    const endOf = (): Promise<RunEnd> => this.endOf(id);
    const tables = async function* (): AsyncGenerator<Table> {
      const end = await endOf();
      if (end.failure) resultOf(await outcomeOf(id, end, false));
      yield* tablesOf(end.value ?? nothing);
    };
    return tableStream(tables, this.worker && (() => this.earlyResults.headStart(id, endOf)));
  }

  async cancel(id: string): Promise<FinalStatus> {
    this.checkOpen();
    return this.control.cancel(id);
  }

  async pause(id: string): Promise<'paused' | FinalStatus> {
    this.checkOpen();
    return this.control.pause(id);
  }

  async resume(id: string): Promise<RunStatus> {
    this.checkOpen();
    return this.control.resume(id);
  }

  async removeDamaged(id: string): Promise<void> {
    this.checkOpen();
    const address = parseRunId(id);
    // A run that has moved out of its batch has a journal under its own id.
    for (const batch of address ? [id, address.batch] : []) if (await removeIfDamaged(this.store, batch)) return;
    await this.reader.open(id);
    throw new UsageError(`The journal of run ${id} is not damaged, so nothing was removed. To stop a run, cancel it.`, {
      code: 'refused',
    });
  }

  async inspect(id: string): Promise<Api.RunView> {
    for await (const view of this.watch(id)) return view;
    throw unknownRun(id);
  }

  async *watch(id: string, options?: Api.WatchOptions): AsyncGenerator<Api.RunView> {
    this.checkOpen();
    checkOptions('watch', options);
    const { batch, number, run } = await this.reader.open(id, 'whole');
    const isWanted = (): boolean => !options?.signal?.aborted && !this.closing;
    for (;;) {
      const { changes } = run;
      const { home } = batch.homeOf(number);
      const holder = isFinalState(run.status) ? undefined : home.holder?.worker;
      const isHeld = holder !== undefined && (await this.store.engine.presence.probe(holder)) !== 'gone';
      yield viewOf(run, home, isHeld, this.store.clock.date());
      if (isFinalState(run.status) && !options?.follow) return;
      while (run.changes === changes) {
        if (batch.isGone(number)) {
          if (isFinalState(run.status)) return;
          throw unknownRun(id);
        }
        await sleep(this.store.clock, watchEveryMs);
        if (!isWanted()) return;
        await batch.poll();
      }
    }
  }

  async runs(filter: RunFilter & PageOptions = {}): Promise<Page<Api.RunSummary>> {
    this.checkOpen();
    checkOptions('runs', filter);
    return findRuns(this.store, filter);
  }

  async workers(): Promise<Page<Api.WorkerInfo>> {
    this.checkOpen();
    return { items: await this.directory.workers() };
  }

  async losses(filter: Omit<RunFilter, 'status'> = {}): Promise<Api.LossTotal[]> {
    this.checkOpen();
    checkOptions('losses', filter);
    await this.worker?.tally.losses.writer.flush();
    return readLossTotals(this.store, filter);
  }

  async pipelines(): Promise<PipelineInfo[]> {
    this.checkOpen();
    return readPipelines(this.store);
  }

  async timeline(id: string, options?: TimelineOptions): Promise<Timeline> {
    this.checkOpen();
    checkOptions('timeline', options);
    return timelineOf((await this.reader.open(id, 'entries')).run, options);
  }

  async overview(options?: { readonly windowMs?: number }): Promise<Overview> {
    this.checkOpen();
    checkOptions('overview', options);
    if ((options?.windowMs ?? 0) > activityKeptMs)
      throw new UsageError(`overview: activity is kept for a day. Set windowMs to ${activityKeptMs} or less.`);
    await this.worker?.tally.activity.writer.flush();
    return readOverview(this.store, this.letters, options?.windowMs);
  }

  async metrics(options?: { readonly cluster?: boolean }): Promise<string> {
    this.checkOpen();
    checkOptions('metrics', options);
    const cluster = options?.cluster ? await this.overview({ windowMs: 1 }) : undefined;
    return metricsText(this.worker?.tally.pipelines, cluster);
  }

  async ready(): Promise<void> {
    if (this.closing) throw closedError();
    await this.store.engine.indexes.size('runs');
  }

  async setAside(): Promise<Api.SetAside[]> {
    this.checkOpen();
    const messages: Api.SetAside[] = [];
    for await (const message of setAsideMessages(this.store)) if (messages.push(message) === 1000) break;
    return messages;
  }

  async idle(): Promise<void> {
    await this.launcher.flush();
    await this.worker?.idle(() => this.closing !== undefined);
  }

  close(): Promise<void> {
    const close = async (): Promise<void> => {
      await this.launcher.close(this.drainMs);
      await this.worker?.close(this.drainMs);
      this.isClosed = true;
      this.store.giveUp();
      await this.launcher.flush();
      for (const part of [this.results, this.reader, this.sender]) part.close();
      await this.store.engine.close();
    };
    return (this.closing ??= close());
  }

  private async *tablesSoFar(id: string): AsyncGenerator<Table> {
    this.checkOpen();
    const { run } = await this.reader.open(id, 'whole');
    yield* tablesOf(await rowsSoFar(run));
  }

  private checkOpen(): void {
    if (this.isClosed) throw closedError();
  }

  private endOf(id: string, signal?: AbortSignal): Promise<RunEnd> {
    const address = parseRunId(id);
    if (address) this.own?.add(address.batch);
    return address ? this.results.wait(address, signal) : Promise.reject(unknownRun(id));
  }
}
