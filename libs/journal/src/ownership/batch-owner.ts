import { Ledger, RunActor, type Host, type RunEnd } from '@spillway/actors';
import type { Graph } from '@spillway/graph';
import { isFinalState, parseRunId } from '@spillway/history';
import type { FinalStatus, RunHistory, RunStatus, SubmittedEntry } from '@spillway/history';
import { BatchHistory } from '../log/batch-history.ts';
import { listBatch, listEnded, settleListing } from '../indexes/catalog.ts';
import { entriesFor, readCommands, unanswered, type Command } from '../commands/commands.ts';
import { deadlineOf } from '../submit/draft.ts';
import { LetterLister } from '../indexes/letter-lister.ts';
import { isMostlyOver } from './moves.ts';
import type { BatchHeader, Holder, RecordHead } from '../log/records.ts';
import { answerReplay, type ReplayCommand } from '../commands/replay.ts';
import { recordsPerSnapshot, takeSnapshot } from '../log/snapshots.ts';
import { callerPatienceMs, type Store } from '../store.ts';
import { JournalWriter, type WriterOwner } from '../log/writer.ts';

/** `outrun`: the journal moved on before the claim. `fenced`: another worker claimed it later. */
export type ReleaseReason = 'closed' | 'handedBack' | 'outrun' | 'fenced' | 'broken';

export interface OwnerTools {
  readonly store: Store;
  readonly host: Host;
  readonly version: string | undefined;
  /** Called once the end is stored, with the batch and the number that the run's id names. */
  ended(batch: string, run: number, header: BatchHeader, end: RunEnd): void;
}

export interface Ownership {
  readonly holder: Holder;
  readonly afterCrash: boolean;
  /** Called once the claim is stored. */
  claimed(): void;
  parted(how: ReleaseReason): void;
}

function isAtWork(actor: RunActor | FinalStatus | undefined): actor is RunActor {
  return typeof actor === 'object' && !actor.hasEnded;
}

/** Supervises the runs of one batch, from its claim to its closing record. Nothing runs before the claim is stored. */
export class BatchOwner implements WriterOwner {
  private readonly writer: JournalWriter;
  private readonly header: BatchHeader;
  private readonly runs: RunHistory[];
  /** A run whose end is stored leaves only its status, since its batch may stay open for long. */
  private readonly actors: (RunActor | FinalStatus | undefined)[] = [];
  private readonly answered = new Set<string>();
  private pending: Command[] = [];
  private commandSequence = 0;
  private obeying: Promise<void> | undefined;
  private looking = Promise.resolve();
  private isLookDue = false;
  private isClaimed = false;
  private recordsSinceSnapshot: number;
  private readonly letters: LetterLister;
  private phase: 'owning' | 'handingBack' | 'parting' | 'parted' = 'owning';

  constructor(
    private readonly tools: OwnerTools,
    private readonly history: BatchHistory,
    private readonly ownership: Ownership,
  ) {
    this.header = history.header as BatchHeader;
    this.runs = history.runs;
    this.letters = new LetterLister(tools.store, history);
    this.recordsSinceSnapshot = history.records % recordsPerSnapshot;
    this.writer = new JournalWriter(
      tools.store,
      history.batch,
      history.blobOwner,
      history.sequence,
      history.tip.copy(),
      this,
    );
  }

  /** Whether a handler's result, or anything else, is on its way to the journal. */
  get isWriting(): boolean {
    return !this.writer.isIdle || this.obeying !== undefined;
  }

  start(known?: { commands: Command[]; sequence: number }): void {
    this.commandSequence = known?.sequence ?? 0;
    this.writer.force();
    const lostSupervisor = this.ownership.afterCrash ? this.history.holder?.worker : undefined;
    for (const number of this.history.unfinished) this.supervise(number, lostSupervisor);
    if (known?.commands.length) this.obey(known.commands);
  }

  /** Whether a few runs, none of which is at work just now, keep open a batch that has otherwise ended. */
  get hasStragglers(): boolean {
    const open = this.actors.filter(isAtWork);
    return (
      isMostlyOver(this.history, open.length, this.tools.host.clock.date()) &&
      open.every((actor) => actor.run.attempting === 0)
    );
  }

  /**
   * Reads the commands that have been stored since it last looked. Finding none costs no write and does not keep the batch
   * open: a command that it misses by closing has a message of its own.
   */
  checkCommands(): void {
    const look = async (): Promise<void> => {
      this.isLookDue = false;
      if (this.phase !== 'owning') return;
      const { commands, sequence } = await readCommands(this.tools.store, this.history, this.commandSequence);
      this.commandSequence = sequence;
      if (commands.length > 0) this.obey(commands);
    };
    if (this.isLookDue) return;
    this.isLookDue = true;
    this.looking = this.looking.then(look).catch((error: unknown) => this.stopped(error));
  }

  /** Parts if it has been replaced. A check that fails is left to the next. */
  async checkFence(): Promise<void> {
    await this.tools.store.persist(() => this.writer.checkFence(), callerPatienceMs).catch(() => undefined);
  }

  /** Stops its runs where they are, and says in the journal that nobody has the batch. */
  handBack(): void {
    if (this.phase !== 'owning') return;
    this.phase = 'handingBack';
    for (const actor of this.actors.filter(isAtWork)) actor.relinquish();
    this.writer.force();
  }

  head(): ReturnType<WriterOwner['head']> {
    const { start, snapshot } = this.history;
    const before = this.letters.beforeRecord();
    const isClosed =
      this.phase === 'owning' && !this.obeying && this.pending.length === 0 && !this.actors.some(isAtWork);
    if (!isClosed && this.phase === 'owning')
      return { head: { start, holder: this.ownership.holder, snapshot }, before };
    this.phase = 'parting';
    return { head: { start, isClosed, snapshot }, before };
  }

  written({ holder, isClosed }: RecordHead): void {
    if (!this.isClaimed) this.ownership.claimed();
    this.isClaimed = true;
    if (holder) return this.countRecord();
    this.writer.stop();
    if (!isClosed) return this.part('handedBack');
    const { batch, present, records, snapshot, moves, hasBlobs } = this.history;
    const runs = present.map((number) => ({ history: this.runs[number] as RunHistory, status: this.statusOf(number) }));
    const mayBeLettered = this.letters.isListed || moves.size > 0;
    const isPlain = records === 1 && !snapshot && !hasBlobs && !this.writer.hasBlobs && this.commandSequence === 0;
    const ended = { batch, header: this.header, runs, mayBeLettered, isPlain, sequence: this.writer.sequence };
    this.letters
      .stop()
      .then(() => listEnded(this.tools.store, ended))
      // A backup may have come back since, in which the batch is open and still needs its message.
      .then(() => this.tools.store.persist(async () => this.writer.tip.confirm(), callerPatienceMs))
      .then(() => (mayBeLettered ? settleListing(this.tools.store, batch, this.writer.sequence) : undefined))
      .then(
        () => this.part('closed'),
        (error: unknown) => this.stopped(error),
      );
  }

  stopped(error?: unknown): void {
    if (this.phase === 'parted') return;
    this.writer.stop();
    for (const actor of this.actors.filter(isAtWork)) actor.relinquish();
    if (error)
      this.tools.store.logger.error(
        { batch: this.history.batch, err: error },
        `A batch was put back. ${(error as Error).message}`,
      );
    this.part(error ? 'broken' : this.isClaimed ? 'fenced' : 'outrun');
  }

  private countRecord(): void {
    const { history } = this;
    if (++this.recordsSinceSnapshot !== recordsPerSnapshot) return;
    // It only makes reading faster, so one that fails is left to the next.
    void takeSnapshot(this.tools.store, history)
      .then(
        (snapshot) => (history.snapshot = snapshot),
        () => undefined,
      )
      .then(() => (this.recordsSinceSnapshot = 0));
  }

  private part(how: ReleaseReason): void {
    this.phase = 'parted';
    const stopped = this.letters.stop();
    // If this fails, a sweep does it.
    if ((how === 'fenced' || how === 'outrun') && this.letters.isListed)
      stopped.then(() => settleListing(this.tools.store, this.history.batch)).catch(() => undefined);
    // By now this owner may be in the old heap, from where it would keep all its runs alive until a full collection.
    this.actors.length = this.runs.length = 0;
    this.ownership.parted(how);
  }

  private statusOf(number: number): RunStatus {
    const actor = this.actors[number];
    return typeof actor === 'object' ? (actor.state as RunStatus) : (actor ?? (this.runs[number] as RunHistory).status);
  }

  private supervise(number: number, lostSupervisor?: string): void {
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
      const moved = this.header.isMoved ? parseRunId(history.id) : undefined;
      this.tools.ended(moved?.batch ?? this.history.batch, moved?.run ?? number, this.header, end);
      if (this.pending.length > 0) this.obey([]);
    });
    this.actors[number] = actor;
    actor.start(history.value(input));
  }

  /** Carries out the commands given, and those that were waiting. One round at a time. */
  private obey(given: readonly Command[]): void {
    if (this.phase !== 'owning') return;
    const round = async (): Promise<void> => {
      if (this.phase === 'parted') return;
      this.pending = [...this.pending, ...unanswered(this.history, given).filter((command) => this.isMine(command))];
      for (const command of this.pending) if (command.type !== 'replay') this.carryOut(command);
      await this.replayWhatHasEnded();
    };
    const current = (this.obeying ?? Promise.resolve()).then(round).then(
      () => {
        if (this.obeying === current) this.obeying = undefined;
        this.writer.force();
      },
      (error: unknown) => this.stopped(error),
    );
    this.obeying = current;
  }

  private isMine(command: Command): boolean {
    // A command whose storing was repeated is in the log twice.
    if (this.answered.has(command.id) && !this.pending.some(({ id }) => id === command.id)) return false;
    return command.type !== 'replay' || command.version === undefined || command.version === this.tools.version;
  }

  private done(command: Command): void {
    this.pending = this.pending.filter((other) => other !== command);
    this.answered.add(command.id);
  }

  private carryOut(command: Command & { type: 'cancel' | 'discard' }): void {
    if (this.phase !== 'owning') return;
    const { host } = this.tools;
    const history = this.runs[command.run] as RunHistory;
    const actor = this.actors[command.run];
    if (command.type === 'cancel' && isAtWork(actor)) actor.cancel();
    const run = { pipeline: history.pipeline, status: this.statusOf(command.run) };
    for (const entry of entriesFor(command, run, host.worker, host.clock.date())) {
      history.apply(entry);
      this.writer.append(entry);
    }
    this.done(command);
  }

  /** A replay waits for the revision under way to end. */
  private async replayWhatHasEnded(): Promise<void> {
    const { store, host } = this.tools;
    const isDue = (command: Command): command is ReplayCommand =>
      command.type === 'replay' && isFinalState(this.statusOf(command.run));
    const due = this.pending.filter(isDue);
    if (due.some(({ run }) => this.actors[run])) {
      // The actors do not keep the history up to date, so it is read again.
      await new Promise<void>((resolve) => this.writer.afterCommit(resolve));
      const { runs } = await BatchHistory.read(store, this.history.batch);
      for (const { run } of due) [this.runs[run], this.actors[run]] = [runs[run] as RunHistory, undefined];
    }
    for (const command of due) {
      if (this.phase !== 'owning' || this.actors[command.run]) continue;
      this.done(command);
      if (!answerReplay(command, this.runs[command.run] as RunHistory, host.registry, this.writer, host.clock.date()))
        continue;
      this.supervise(command.run);
    }
    if (due.some(({ run }) => this.actors[run])) await listBatch(store, 'runs', this.history.batch, this.header);
  }
}
