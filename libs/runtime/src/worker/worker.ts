import { hostname } from 'node:os';
import type { Host } from '@spillway/actors';
import { Dispatcher, Executor, Hedges, JobReceiver, Protection, ranking, ResultCache } from '@spillway/executor';
import type { Isolation, JobSender, Wire } from '@spillway/executor';
import type { Registry } from '@spillway/graph';
import {
  callerPatienceMs,
  Intake,
  Rescue,
  Sweeper,
  untilWoken,
  Waker,
  type OwnRuns,
  type Store,
} from '@spillway/journal';
import { settingsIn, type Random } from '@spillway/policy';
import { clockErrorMs, sleep, type Cancel } from '@spillway/base';
import { encodeMessage, type Subscription } from '@spillway/engine';
import type { Params, Reporter, Task } from '@spillway/history';
import type { RuntimeOptions, WorkerInfo } from '../api.ts';
import { CountedTask } from './counted-task.ts';
import { LogFiles } from './log-files.ts';
import { LostWorkers } from './lost-workers.ts';
import { OnlineRuns } from './online-runs.ts';
import { Publication } from './publication.ts';
import type { Results } from '../client/results.ts';
import { Tally } from '../metrics/tally.ts';

/** At the start of a drain, short runs may still go on to their next nodes, and so finish. */
const finishWithinMs = 1000;
const handBackWithinMs = 10_000;
const lookEveryMs = 5;

export interface WorkerParts {
  readonly wire: Wire;
  readonly store: Store;
  readonly registry: Registry;
  readonly isolation?: Isolation | undefined;
  readonly sender: JobSender;
  readonly results: Results;
  readonly random: Random;
  readonly options: RuntimeOptions;
  readonly submitChild: Host['submitChild'];
  readonly earlyResults: Host['earlyResults'];
  readonly own: OwnRuns | undefined;
}

/** The side of a runtime that has pipelines: it supervises runs and calls handlers, for itself and for others. */
export class Worker {
  readonly online: OnlineRuns;
  readonly tally: Tally;
  readonly info: WorkerInfo;
  private readonly cache: ResultCache;
  private readonly executor: Executor;
  private readonly dispatcher: Dispatcher;
  private readonly hedges: Hedges;
  private readonly intake: Intake;
  private readonly logFiles: LogFiles;
  private readonly lostWorkers: LostWorkers;
  private readonly publication: Publication;
  private readonly reconnections: Subscription;
  private readonly rescue: Rescue | undefined;
  private readonly sweeper: Sweeper;
  private readonly waker: Waker;
  private receiver: JobReceiver | undefined;
  /** The tasks of this worker's runs, wherever they are. */
  private readonly tasks = { waiting: 0, running: 0 };
  /** Its first so many parkings, which are all that it made before that date, are known to be over. */
  private woken: { readonly parkings: number; readonly date: number };
  private isDispatching = true;
  /** A queue is only told of new room if it was refused, since that has it read the store. */
  private hasRefusedRuns = false;
  private environment: { readonly settings: Params | undefined } | undefined;

  constructor(private readonly parts: WorkerParts) {
    const { wire, store, registry, sender, results, options } = parts;
    const { id, clock, logger, engine } = wire;
    const { concurrency = 512, placement = 'auto', version, onError } = options;
    const named = registry.all.flatMap((graph) => [...graph.nodes.values()].flatMap((node) => node.options.pool ?? []));
    const pools = new Set(options.pools ?? ['default', ...(engine.clustered ? [] : named)]);
    this.info = {
      id,
      host: hostname(),
      pid: process.pid,
      ...(version !== undefined && { version }),
      pipelines: registry.names,
      pools: [...pools],
      ...(parts.own && { ownRunsOnly: true }),
      concurrency,
      startedAt: clock.date(),
    };
    this.woken = { parkings: 0, date: this.info.startedAt };
    this.logFiles = new LogFiles(logger);
    this.lostWorkers = new LostWorkers(wire);
    this.publication = new Publication(store, registry, parts.random);
    const tally: Tally = (this.tally = new Tally(store, id, registry.names, () => protection.loads));
    const count = tally.countProtection.bind(tally);
    const changed = (): void => tally.activity.writer.touch();
    const rankOf = ranking(registry);
    const protection = new Protection({ wire, rankOf, random: parts.random, count, changed });
    const hedges = (this.hedges = new Hedges(clock, () => this.dispatcher, count));
    const { isolation } = parts;
    const cache = (this.cache = new ResultCache({ engine, clock, logger, uniqueId: store.uniqueId }));
    this.executor = new Executor({
      worker: id,
      registry,
      rankOf,
      concurrency,
      isolation,
      protection,
      hedges,
      cache,
      clock,
      logger,
    });
    this.dispatcher = new Dispatcher({
      wire,
      executor: this.executor,
      rankOf,
      sender,
      blobs: store.blobs,
      pools,
      version,
      placement,
      own: parts.own,
    });
    const host: Host = {
      worker: id,
      clock,
      logger,
      registry,
      onError,
      random: parts.random,
      submitChild: parts.submitChild,
      earlyResults: parts.earlyResults,
      environment: () => this.readEnvironment(),
      dispatch: (task, report) => this.dispatch(task, report),
      servesPool: (pool) => pools.has(pool),
      hasDied: (worker) => this.lostWorkers.hasDied(worker),
      retried: (pipeline, path) => this.tally.retried(pipeline, path),
      appendLine: (file, line) => this.logFiles.append(file, line),
    };
    this.online = new OnlineRuns(host, this.tally);
    this.intake = new Intake({
      store,
      host,
      version,
      own: parts.own,
      hasRoom: (pipeline, starting) => this.takesRun(pipeline, starting),
      onLease: () => this.rescue?.holding(),
      ended: (batch, run, { pipeline, at, startAt = 0, replyTo }, end) => {
        this.tally.endedSince(pipeline, Math.max(at, startAt), end);
        results.announce(batch, run, end, replyTo);
      },
    });
    this.rescue = engine.clustered ? new Rescue(store, id, this.intake) : undefined;
    this.sweeper = new Sweeper(store, this.intake.queues, options.retention, cache);
    this.waker = new Waker(store, clock, this.intake.queues);
    results.isLocal = (batch) => this.intake.owns(batch);
    this.reconnections = engine.onReconnect(() => {
      this.publication.renew();
      for (const { writer } of [tally.activity, tally.losses]) writer.touch();
    });
  }

  async start(): Promise<void> {
    const { wire, store, registry } = this.parts;
    await Promise.all([
      store.persist(() => wire.engine.presence.announce(wire.id, encodeMessage(this.info)), callerPatienceMs),
      this.publication.start(),
    ]);
    const services = [
      this.dispatcher.service(registry.names),
      ...(this.parts.isolation ? [this.dispatcher.service(registry.names, true)] : []),
      ...(this.parts.own ? [] : [this.online.service(store.blobs, this.executor.scheduler)]),
    ];
    const receiver = (this.receiver = new JobReceiver(wire, services));
    this.executor.onChange = () => {
      this.dispatcher.shed();
      receiver.refresh();
      if (!this.hasRefusedRuns) return;
      this.hasRefusedRuns = false;
      this.intake.resume();
    };
    await Promise.all([this.intake.start(), store.persist(() => wire.engine.bus.flush(), callerPatienceMs)]);
    // Their leases run out in any case, so failing here only costs time.
    await this.rescue?.requeueOrphans(false).catch(() => undefined);
    await this.waker.start();
    this.sweeper.start();
  }

  /** Resolves when it supervises no run, and none that it has parked still waits. */
  async idle(isClosed: () => boolean): Promise<void> {
    const { wire, store } = this.parts;
    for (;;) {
      await this.quiet(isClosed);
      const { parkings } = this.intake;
      if (parkings === this.woken.parkings || isClosed()) return;
      const date = store.clock.date() - clockErrorMs;
      await untilWoken(store, { worker: wire.id, since: this.woken.date }, isClosed).catch((error: unknown) => {
        if (!isClosed()) throw error;
      });
      this.woken = { parkings, date };
    }
  }

  /** Takes nothing new, lets running handlers finish for up to `drainMs`, and hands back the rest. */
  async close(drainMs: number): Promise<void> {
    const { wire, store } = this.parts;
    const began = wire.clock.now();
    const isWorking = (): boolean =>
      this.tasks.running + this.tasks.waiting + this.online.size + (this.receiver?.size ?? 0) > 0 || this.intake.isBusy;
    this.reconnections.stop();
    this.publication.close();
    const swept = Promise.all([this.sweeper.stop(), this.waker.stop()]);
    this.receiver?.stopTaking();
    await this.intake.stopTaking();
    await this.waitWhile(isWorking, began + Math.min(drainMs, finishWithinMs));
    this.isDispatching = false;
    this.executor.windDown();
    this.intake.windDown();
    await this.waitWhile(isWorking, began + drainMs);
    this.intake.handBack();
    await this.receiver?.close({ type: 'lost', crashed: false });
    this.online.cancelAll();
    await this.waitWhile(() => this.intake.size > 0, wire.clock.now() + handBackWithinMs);
    store.giveUp();
    this.intake.drop();
    this.lostWorkers.close();
    this.rescue?.stop();
    this.dispatcher.close();
    await Promise.all([swept, this.tally.close(), this.executor.close(), this.cache.close()]);
    this.logFiles.close();
  }

  /** Resolves when it has supervised nothing for long enough that a run just queued would have reached it. */
  private async quiet(isClosed: () => boolean): Promise<void> {
    const isBusy = (): boolean => this.intake.size + this.online.size + this.waker.size > 0;
    // The embedded engine can say at once that no run is on its way.
    const canAsk = !this.parts.wire.engine.clustered && !isBusy();
    const isOver = async (): Promise<boolean> => (await this.waker.awaitsNothing()) && this.intake.areQueuesEmpty();
    if (canAsk && (await isOver().catch(() => false)) && !isBusy()) return;
    for (let looks = 0; looks < 3 && !isClosed(); looks = isBusy() ? 0 : looks + 1)
      await sleep(this.parts.store.clock, looks > 0 ? lookEveryMs : 4 * lookEveryMs);
  }

  private takesRun(pipeline: string, starting: number): boolean {
    const takes = this.executor.takesRun(pipeline, starting);
    this.hasRefusedRuns ||= !takes;
    return takes;
  }

  /** Reading it is slow, so the runs that start together share one reading. */
  private readEnvironment(): Params | undefined {
    if (!this.environment) queueMicrotask(() => (this.environment = undefined));
    return (this.environment ??= { settings: settingsIn(process.env) }).settings;
  }

  private async waitWhile(isBusy: () => boolean, until: number): Promise<void> {
    const { clock } = this.parts.wire;
    while (isBusy() && clock.now() < until) await sleep(clock, lookEveryMs);
  }

  /** Counts the tasks under way, and while draining holds back those of durable runs. */
  private dispatch(task: Task, report: Reporter): Cancel {
    if (!this.isDispatching && task.isDurable) return () => undefined;
    const { clustered } = this.parts.wire.engine;
    const counted = new CountedTask(task, report, clustered, this.tasks, this.tally.activity.loadOf(task.pool));
    const isHedgedHere = task.protection?.hedgeAfterMs && !task.protection.isRowByRow;
    if (isHedgedHere)
      counted.handle({ type: 'task.offered', recall: this.hedges.dispatch(task, (news) => counted.report(news)) });
    else this.dispatcher.place(counted);
    return counted.cancel.bind(counted);
  }
}
