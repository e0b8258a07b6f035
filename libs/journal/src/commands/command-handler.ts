import { misfitOf, noLosses, type Host, type RunActor, type RunEnd } from '@spillway/actors';
import { isFinalState, type Entry, type RunHistory, type RunStatus } from '@spillway/history';
import { listBatch } from '../indexes/catalog.ts';
import { BatchHistory } from '../log/batch-history.ts';
import type { BatchHeader } from '../log/records.ts';
import type { JournalWriter } from '../log/writer.ts';
import type { Store } from '../store.ts';
import { readCommands, unanswered } from './commands.ts';
import type { Command, CommandsRead, PlainCommand, ReplayCommand } from './commands.ts';
import { entriesFor } from './entries.ts';
import { answerReplay } from './replay.ts';

/** The owner of a batch, as its commands see it. */
export interface Commanded {
  readonly tools: { readonly store: Store; readonly host: Host; readonly version: string | undefined };
  readonly history: BatchHistory;
  readonly writer: JournalWriter;
  statusOf(run: number): RunStatus;
  actorAtWork(run: number): RunActor | undefined;
  /** Whether the run has been started since its history was read. */
  hasStarted(run: number): boolean;
  replaceHistory(run: number, history: RunHistory): void;
  startRun(run: number): void;
  /** Begins to pause it, if it is at work. */
  pauseRun(run: number): void;
  pausedRunEnded(run: number, end: RunEnd): void;
  failed(error: unknown): void;
}

/** Carries out the commands for a batch that this worker owns, one round at a time. */
export class CommandHandler {
  /** Of the last command read. */
  sequence = 0;
  private readonly answered = new Set<string>();
  /** A replay waits here for the revision under way to end, and a pause for the calls under way. */
  private pending: Command[] = [];
  private rounds: Promise<void> | undefined;
  private lastRead: Promise<void> | undefined;
  private nextRead: Promise<void> | undefined;
  private isStopped = false;

  constructor(private readonly owner: Commanded) {}

  get isBusy(): boolean {
    return this.rounds !== undefined;
  }

  get isDone(): boolean {
    return !this.isBusy && this.pending.length === 0;
  }

  /**
   * Reads the commands that have been stored since the last read. Finding none costs no write and does not keep the batch
   * open: a command that it misses by closing has a message of its own.
   */
  read(): void {
    const read = async (): Promise<void> => {
      this.nextRead = undefined;
      if (!this.isStopped) this.take(await readCommands(this.owner.tools.store, this.owner.history, this.sequence));
    };
    this.lastRead = this.nextRead ??= Promise.resolve(this.lastRead)
      .then(read)
      .catch((error: unknown) => this.owner.failed(error));
  }

  take({ commands, sequence }: CommandsRead): void {
    this.sequence = sequence;
    if (commands.length > 0) this.addRound(commands);
  }

  /** A run has ended, or is paused. */
  runStopped(): void {
    if (this.pending.length > 0) this.addRound([]);
  }

  /** What it has not carried out is left to the next owner. */
  stop(): void {
    this.isStopped = true;
  }

  private addRound(given: readonly Command[]): void {
    if (this.isStopped) return;
    const round = async (): Promise<void> => {
      if (this.isStopped) return;
      this.pending = [...this.pending, ...unanswered(this.owner.history, given).filter((one) => this.isMine(one))];
      this.carryOutPlainCommands();
      const due = this.pending.filter((command) => this.needsHistory(command));
      if (due.length === 0) return;
      await this.renewHistories(due.map(({ run }) => run));
      this.carryOutPlainCommands();
      await this.replay(due.filter((command) => command.type === 'replay'));
    };
    const current = (this.rounds ?? Promise.resolve()).then(round).then(
      () => {
        if (this.rounds === current) this.rounds = undefined;
        // The batch may have nothing left to do, which only a record can say.
        this.owner.writer.force();
      },
      (error: unknown) => this.owner.failed(error),
    );
    this.rounds = current;
  }

  private isMine(command: Command): boolean {
    // A command whose storing was repeated is in the log twice.
    if (this.answered.has(command.id) && !this.pending.some(({ id }) => id === command.id)) return false;
    return command.type !== 'replay' || command.version === undefined || command.version === this.owner.tools.version;
  }

  private done(command: Command): void {
    this.pending = this.pending.filter((other) => other !== command);
    this.answered.add(command.id);
  }

  /** The pauses and resumes of one run take effect in the order in which they were sent. */
  private carryOutPlainCommands(): void {
    const heldUp = new Set<number>();
    for (const command of this.isStopped ? [] : this.pending) {
      const { type, run } = command;
      if (type === 'replay' || (heldUp.has(run) && (type === 'pause' || type === 'resume'))) continue;
      if (this.carryOut(command)) this.done(command);
      else heldUp.add(run);
    }
  }

  /** Returns false if it must wait: for the run's calls to end, or for its history to be read. */
  private carryOut(command: PlainCommand): boolean {
    const { owner } = this;
    const { type, run } = command;
    if (type === 'cancel') owner.actorAtWork(run)?.cancel();
    if (type === 'pause') owner.pauseRun(run);
    if ((type === 'pause' && owner.actorAtWork(run)) || this.needsHistory(command)) return false;
    const history = owner.history.runs[run] as RunHistory;
    const wasPaused = owner.statusOf(run) === 'paused';
    for (const entry of this.entriesFor(command, history)) {
      history.apply(entry);
      owner.writer.append(entry);
    }
    if (!wasPaused || owner.hasStarted(run)) return true;
    const { status, revision, root } = history;
    if (status === 'pending') owner.startRun(run);
    if (status === 'cancelled')
      owner.pausedRunEnded(run, { status, revision, losses: noLosses, failure: root?.failures.at(-1) });
    return true;
  }

  private entriesFor(command: PlainCommand, history: RunHistory): Entry[] {
    const { worker, clock, registry } = this.owner.tools.host;
    const status = this.owner.statusOf(command.run);
    const misfit = command.type === 'resume' && status === 'paused' && misfitOf(history, registry, history.revision);
    if (!misfit) return entriesFor(command, history, { status, worker, at: clock.date() });
    const refusal = `Run ${history.id} does not fit the code of the worker that has it: ${misfit} there. Resume it on the old version.`;
    return [{ type: 'answer', run: command.run, command: command.id, refusal }];
  }

  /** Whether it can be carried out as soon as its run's history is up to date. The run's actors do not keep that so. */
  private needsHistory({ type, run }: Command): boolean {
    const status = this.owner.statusOf(run);
    if (type === 'replay') return isFinalState(status);
    return (type === 'cancel' || type === 'resume') && status === 'paused' && this.owner.hasStarted(run);
  }

  /** A replay needs the whole history, which a checkpoint does not have. */
  private async renewHistories(numbers: readonly number[]): Promise<void> {
    const { owner } = this;
    const { history, writer, tools } = owner;
    if (!numbers.some((run) => owner.hasStarted(run) || history.runs[run]?.isCompacted)) return;
    await new Promise<void>((resolve) => writer.afterCommit(resolve));
    const { runs } = await BatchHistory.read(tools.store, history.batch);
    for (const run of numbers) owner.replaceHistory(run, runs[run] as RunHistory);
  }

  private async replay(due: readonly ReplayCommand[]): Promise<void> {
    const { owner } = this;
    const { history, writer } = owner;
    const { store, host } = owner.tools;
    for (const command of due) {
      if (this.isStopped || owner.hasStarted(command.run)) continue;
      this.done(command);
      if (answerReplay(command, history.runs[command.run] as RunHistory, host.registry, writer, host.clock.date()))
        owner.startRun(command.run);
    }
    if (due.some(({ run }) => owner.hasStarted(run)))
      await listBatch(store, 'runs', history.batch, history.header as BatchHeader);
  }
}
