import { Ledger, RunActor, type Host, type RunEnd } from '@spillway/actors';
import type { Graph } from '@spillway/graph';
import { parseRunId, statusIn } from '@spillway/history';
import type { RunHistory, RunStatus, SubmittedEntry } from '@spillway/history';
import type { BatchHistory } from '../log/batch-history.ts';
import { listEnded, settleListing } from '../indexes/catalog.ts';
import { CommandHandler, type Commanded } from '../commands/command-handler.ts';
import { deadlineOf } from '../submit/draft.ts';
import { LetterLister } from '../indexes/letter-lister.ts';
import { isMostlyOver } from './moves.ts';
import { datesIn, isAnyAhead, runsToMove, type Waits } from './waiting.ts';
import { listParked, storeWake } from '../parking/parked-batches.ts';
import type { BatchHeader, Parked, RecordHead } from '../log/records.ts';
import { callerPatienceMs, type Store } from '../store.ts';
import { JournalWriter, type WriterOwner } from '../log/writer.ts';
import type { OwnRuns } from './own-runs.ts';

export interface OwnerTools {
  readonly store: Store;
  readonly host: Host;
  readonly version: string | undefined;
  /** Set if the worker takes no others. */
  readonly own?: OwnRuns | undefined;
  /** Called once the end is stored, with the batch and the number that the run's id names. */
  ended(batch: string, run: number, header: BatchHeader, end: RunEnd): void;
}

export type OwnerEvent =
  /** `record.due`: a record is being put together. `lastRecord.stored`: one that names no holder. */
  | { readonly type: 'record.due' | 'claim.stored' | 'record.stored' | 'lastRecord.stored' | 'journal.overtaken' }
  | { readonly type: 'step.failed'; readonly error: unknown };

/** What a record says of who has the batch. */
type Standing = Pick<RecordHead, 'holder' | 'isClosed' | 'parked'>;

function isAtWork(actor: RunActor | RunStatus | undefined): actor is RunActor {
  return typeof actor === 'object' && !actor.hasEnded;
}

function isBusy(actor: RunActor | RunStatus | undefined): boolean {
  return isAtWork(actor) && actor.run.idleUntil === undefined;
}

/** The runs of one batch and the writer of its journal, for one claim. It tells the chart what happens, and the chart decides. */
export class BatchOwner implements WriterOwner, Commanded {
  readonly writer: JournalWriter;
  readonly commands: CommandHandler = new CommandHandler(this);
  /** For every record from now on. */
  standing: Standing = {};
  private readonly header: BatchHeader;
  private readonly runs: RunHistory[];
  /** A run that is paused, or whose end is stored, leaves only its status, since its batch may stay open for long. */
  private readonly actors: (RunActor | RunStatus | undefined)[] = [];
  private readonly paused = new Set<number>();
  private recordsWritten = 0;
  private latestWriteAt = 0;
  private wasAhead = false;
  private firstWaits: Waits | undefined;
  private readonly letters: LetterLister;

  /** `chart` is told nothing after `dispose`. */
  constructor(
    readonly tools: OwnerTools,
    readonly history: BatchHistory,
    private chart: { handle(event: OwnerEvent): void } | undefined,
  ) {
    this.header = history.header as BatchHeader;
    this.runs = history.runs;
    this.letters = new LetterLister(tools.store, history);
    this.writer = new JournalWriter(tools.store, history, this);
  }

  /** Whether a handler's result, or anything else, is on its way to the journal. */
  get isWriting(): boolean {
    return !this.writer.isIdle || this.commands.isBusy;
  }

  get hasWritten(): boolean {
    return this.recordsWritten > 0;
  }

  get haveAllEnded(): boolean {
    return this.commands.isDone && !this.actors.some(isAtWork) && this.paused.size === 0;
  }

  /** Whether a few runs, none of which is at work just now, keep open a batch that has otherwise ended. */
  get hasStragglers(): boolean {
    const open = this.actors.filter(isAtWork);
    return (
      isMostlyOver(this.history, open.length + this.paused.size, this.tools.host.clock.date()) &&
      open.every((actor) => actor.run.attempting === 0)
    );
  }

  /** Undefined unless all its unfinished runs only wait for timers, and the journal has all that they have decided. */
  get waits(): Waits | undefined {
    if (this.isWriting || this.actors.some(isBusy)) return undefined;
    const { clock } = this.tools.host;
    const waits = new Map<number, number>();
    for (const number of this.paused) waits.set(number, Infinity);
    for (const [number, actor] of this.actors.entries())
      if (isAtWork(actor)) waits.set(number, clock.dateOf(actor.run.idleUntil as number));
    return waits.size > 0 ? waits : undefined;
  }

  /** Once so, only this worker knows how much of each wait is left: a resumption would start them again. */
  get hasDatesAhead(): boolean {
    return (this.wasAhead ||= isAnyAhead(this.tools.host.clock, [this.latestWriteAt, ...datesIn(this.history)]));
  }

  runsToMove(): number[] {
    const { waits } = this;
    return waits ? runsToMove(this.history, waits, (this.firstWaits ??= waits), this.tools.host.clock.date()) : [];
  }

  /** Has a record written, also if there are no entries for it. */
  write(standing: Standing): void {
    this.standing = standing;
    this.writer.force();
  }

  startRuns(afterCrash: boolean): void {
    const lostSupervisor = afterCrash ? this.history.holder?.worker : undefined;
    for (const number of this.history.unfinished) {
      if (this.statusOf(number) === 'paused') this.paused.add(number);
      else this.startRun(number, lostSupervisor);
    }
  }

  windDown(): void {
    for (const actor of this.actors.filter(isAtWork)) actor.run.flights.windDown();
  }

  /** Stops its runs where they are. What they have decided so far is still written. */
  relinquishRuns(): void {
    this.writer.takeNotes();
    for (const actor of this.actors.filter(isAtWork)) actor.relinquish();
  }

  async checkFence(): Promise<void> {
    await this.tools.store.persist(() => this.writer.checkFence(), callerPatienceMs).catch(() => undefined);
  }

  /** Brings the indexes up to date with the closing record. */
  async listAsEnded(): Promise<void> {
    const { store } = this.tools;
    const { batch, present, records, moves, hasBlobs } = this.history;
    const { sequence } = this.writer;
    const runs = present.map((number) => ({ history: this.runs[number] as RunHistory, status: this.statusOf(number) }));
    const mayBeLettered = this.letters.isListed || moves.size > 0;
    const isPlain = records === 1 && !hasBlobs && !this.writer.hasBlobs && this.commands.sequence === 0;
    await this.letters.stop();
    await listEnded(store, { batch, header: this.header, runs, mayBeLettered, isPlain, sequence });
    await this.confirmLastRecord();
    if (mayBeLettered) await settleListing(store, batch, sequence);
  }

  async listAsParkedAndStoreWake(): Promise<void> {
    const { store } = this.tools;
    const { batch } = this.history;
    const parked = this.standing.parked as Parked;
    await this.letters.finish();
    await Promise.all([
      listParked(store, batch, { ...this.header, parked }, this.writer.sequence),
      storeWake(store, batch, parked),
    ]);
    await this.confirmLastRecord();
  }

  /** Stops its runs, and writes nothing more to the journal. */
  abort(): void {
    const { letters, tools, history } = this;
    this.writer.stop();
    this.relinquishRuns();
    this.dispose();
    if (!letters.isListed) return;
    // Its count of letters may have replaced its successor's. If this fails, a sweep does it.
    letters
      .stop()
      .then(() => settleListing(tools.store, history.batch))
      .catch(() => undefined);
  }

  dispose(): void {
    this.chart = undefined;
    this.commands.stop();
    void this.letters.stop();
    // By now this owner may be in the old heap, from where it would keep all its runs alive until a full collection.
    this.actors.length = this.runs.length = 0;
  }

  head(): ReturnType<WriterOwner['head']> {
    const { start } = this.history;
    const before = this.letters.beforeRecord();
    this.chart?.handle({ type: 'record.due' });
    return { head: { start, ...this.standing }, before };
  }

  written({ holder }: RecordHead): void {
    if (++this.recordsWritten === 1) this.chart?.handle({ type: 'claim.stored' });
    this.latestWriteAt = Math.max(this.latestWriteAt, this.tools.host.clock.date());
    if (holder) return this.chart?.handle({ type: 'record.stored' });
    this.writer.stop();
    this.chart?.handle({ type: 'lastRecord.stored' });
  }

  stopped(error?: unknown): void {
    if (error) this.failed(error);
    else this.chart?.handle({ type: 'journal.overtaken' });
  }

  failed(error: unknown): void {
    this.chart?.handle({ type: 'step.failed', error });
  }

  statusOf(number: number): RunStatus {
    const actor = this.actors[number];
    return typeof actor === 'object' ? statusIn(actor.state) : (actor ?? (this.runs[number] as RunHistory).status);
  }

  actorAtWork(number: number): RunActor | undefined {
    const actor = this.actors[number];
    return isAtWork(actor) ? actor : undefined;
  }

  hasStarted(number: number): boolean {
    return this.actors[number] !== undefined;
  }

  replaceHistory(number: number, history: RunHistory): void {
    [this.runs[number], this.actors[number]] = [history, undefined];
  }

  pauseRun(number: number): void {
    this.actorAtWork(number)?.pause(() => {
      this.actors[number] = 'paused';
      this.paused.add(number);
      this.commands.runStopped();
    });
  }

  pausedRunEnded(number: number, end: RunEnd): void {
    const { id } = this.runs[number] as RunHistory;
    this.paused.delete(number);
    this.writer.afterCommit(() => this.tellEnd(id, number, end));
  }

  startRun(number: number, lostSupervisor?: string): void {
    const { host } = this.tools;
    const history = this.runs[number] as RunHistory;
    const submitted = history.submitted as SubmittedEntry;
    const { input, faults, trace } = submitted;
    const deadlineAt = deadlineOf(host.clock, submitted, history.submittedAt);
    const ledger = new Ledger(number, history, this.writer);
    const setup = {
      id: history.id,
      graph: host.registry.find(history.pipeline) as Graph,
      host,
      ledger,
      lostSupervisor,
    };
    const actor = new RunActor(setup, { params: history.params, deadlineAt, faults, trace }, (end) => {
      if (this.actors[number] === actor) this.actors[number] = end.status;
      this.tellEnd(history.id, number, end);
      this.commands.runStopped();
    });
    this.paused.delete(number);
    this.actors[number] = actor;
    actor.start(history.value(input));
  }

  private tellEnd(id: string, number: number, end: RunEnd): void {
    const moved = this.header.isMoved ? parseRunId(id) : undefined;
    this.tools.ended(moved?.batch ?? this.history.batch, moved?.run ?? number, this.header, end);
  }

  /** A backup may have come back since it was written, in which the batch is open and still needs its message. */
  private confirmLastRecord(): Promise<void> {
    return this.tools.store.persist(async () => this.writer.tip.confirm(), callerPatienceMs);
  }
}
