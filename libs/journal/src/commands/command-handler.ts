import type { Host, RunActor } from '@spillway/actors';
import { isFinalState, type RunHistory, type RunStatus } from '@spillway/history';
import { listBatch } from '../indexes/catalog.ts';
import { BatchHistory } from '../log/batch-history.ts';
import type { BatchHeader } from '../log/records.ts';
import type { JournalWriter } from '../log/writer.ts';
import type { Store } from '../store.ts';
import {
  entriesFor,
  readCommands,
  unanswered,
  type Command,
  type CommandsRead,
  type ReplayCommand,
} from './commands.ts';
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
  failed(error: unknown): void;
}

/** Carries out the cancels, discards and replays of a batch that this worker owns, one round at a time. */
export class CommandHandler {
  /** Of the last command read. */
  sequence = 0;
  private readonly answered = new Set<string>();
  /** Replays wait here for the revision under way to end. */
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

  runEnded(): void {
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
      for (const command of this.pending) if (command.type !== 'replay') this.carryOut(command);
      await this.replayWhatHasEnded();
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

  private carryOut(command: Command & { type: 'cancel' | 'discard' }): void {
    const { owner } = this;
    const { host } = owner.tools;
    const history = owner.history.runs[command.run] as RunHistory;
    if (command.type === 'cancel') owner.actorAtWork(command.run)?.cancel();
    const circumstances = { status: owner.statusOf(command.run), worker: host.worker, at: host.clock.date() };
    for (const entry of entriesFor(command, history, circumstances)) {
      history.apply(entry);
      owner.writer.append(entry);
    }
    this.done(command);
  }

  private async replayWhatHasEnded(): Promise<void> {
    const { owner } = this;
    const { history, writer } = owner;
    const { store, host } = owner.tools;
    const isDue = (command: Command): command is ReplayCommand =>
      command.type === 'replay' && isFinalState(owner.statusOf(command.run));
    const due = this.pending.filter(isDue);
    if (due.some(({ run }) => owner.hasStarted(run) || history.runs[run]?.isCompacted)) {
      // A replay needs the whole history, which the actors do not keep up to date and a checkpoint does not have.
      await new Promise<void>((resolve) => writer.afterCommit(resolve));
      const { runs } = await BatchHistory.read(store, history.batch);
      for (const { run } of due) owner.replaceHistory(run, runs[run] as RunHistory);
    }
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
