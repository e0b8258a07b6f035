import { Machine, type Effects, type StateOf } from '@spillway/actors';
import { isUnreadable, type Lease } from '@spillway/engine';
import { parkDelayed } from '../parking/delayed-batches.ts';
import { storeWake, tidyWakesOf } from '../parking/parked-batches.ts';
import { setAsideAndAck } from './aside.ts';
import { BatchOwner, type OwnerEvent, type OwnerTools } from './batch-owner.ts';
import { ownershipChart } from './chart.ts';
import { examine, type Verdict } from './claim.ts';
import { afterErrorMs, nudge, type WorkMessage } from './work-queue.ts';
import { isLongWait, wakeDateOf, type Waits } from './waiting.ts';

/** How soon a message that is left to other workers comes again. */
const comeBackMs = { command: 200, other: 1000 };

type OwnershipEvent =
  | Verdict
  | OwnerEvent
  | { readonly type: 'wake.stored' }
  | {
      readonly type:
        'lease.arrived' | 'command.announced' | 'review.due' | 'batch.listed' | 'worker.drained' | 'worker.gaveUp';
    };
type Event<Type extends OwnershipEvent['type']> = Extract<OwnershipEvent, { type: Type }>;
type Config = typeof ownershipChart.config;

/** What a batch's ownership needs of the worker that holds its lease. */
export interface Leaseholder {
  readonly tools: OwnerTools;
  readonly isDraining: boolean;
  /** Changes the worker's count of runs, and of those among them that have not asked for a slot yet. */
  count(runs: number, starting: number): void;
  countParking(): void;
  remove(batch: string): void;
}

/** Carries out the actions of `ownershipChart` for one batch. */
export class Ownership extends Machine<OwnershipEvent, StateOf<Config>> implements Effects<Config> {
  /** Set from the claim on. */
  private owner: BatchOwner | undefined;
  /** Other messages for the batch, by id. */
  private others: Map<string, Lease> | undefined;
  private runs = 0;
  private starting = 0;
  private examinedAt = 0;
  /** How long it took to read the journal and get its claim stored. */
  private resumeMs = 0;

  constructor(
    private readonly worker: Leaseholder,
    private readonly queue: string,
    private message: WorkMessage,
    private lease: Lease,
  ) {
    super(ownershipChart);
  }

  /** Whether the batch is this worker's by the journal. */
  get isOwned(): boolean {
    return this.starting === 0;
  }

  /** Whether it is doing more than waiting for handlers or timers. */
  get isWorking(): boolean {
    return this.owner?.isWriting ?? true;
  }

  /** Holds one more delivery for the batch until the chart ends. */
  addLease(lease: Lease): void {
    if (lease.id === this.lease.id) {
      // Delivered again, as after a leader election. Only the newest delivery may be answered.
      this.lease.forget();
      this.lease = lease;
    } else {
      this.others?.get(lease.id)?.forget();
      (this.others ??= new Map()).set(lease.id, lease);
    }
  }

  /** Has the tasks of its runs start no more calls, wherever they are. */
  windDown(): void {
    this.owner?.windDown();
  }

  /** Leads to `journal.overtaken` if another worker has claimed the batch. A check that fails is left to the next. */
  async checkFence(): Promise<void> {
    await this.owner?.checkFence();
  }

  // Guards

  isDraining(): boolean {
    return this.worker.isDraining;
  }

  isUnreadable({ error }: Event<'step.failed'>): boolean {
    return isUnreadable(error);
  }

  hasClaimed(): boolean {
    return this.owner?.hasWritten ?? false;
  }

  haveAllEnded(): boolean {
    return this.claimed.haveAllEnded;
  }

  hasStragglers(): boolean {
    return this.claimed.hasStragglers;
  }

  hasRunsToMove(): boolean {
    return this.claimed.runsToMove().length > 0;
  }

  doAllWaitLong(): boolean {
    const { waits } = this.claimed;
    const isLong = waits !== undefined && isLongWait(waits, this.worker.tools.store.clock.date(), this.resumeMs);
    return isLong && (wakeDateOf(waits) === Infinity || !this.claimed.hasDatesAhead);
  }

  // Actions on the journal and the runs

  examineJournal(): void {
    const { store, host, own } = this.worker.tools;
    const { message } = this;
    // The first record that came with the message is trusted only once.
    this.message = { batch: message.batch, command: message.command };
    this.count(1, 1);
    this.examinedAt = store.clock.now();
    this.await(examine(store, host.registry, message, { worker: host.worker, lease: this.lease.id }, own));
  }

  parkUntilStart({ header }: Event<'found.delayed'>): void {
    const parked = parkDelayed(this.worker.tools.store, this.message.batch, header);
    this.await(parked.then(() => ({ type: 'wake.stored' })));
  }

  writeClaim({ history, afterCrash }: Event<'found.claimable'>): void {
    const { tools } = this.worker;
    if (afterCrash)
      tools.store.logger.info(
        { batch: history.batch, from: history.holder?.worker },
        `Resuming runs of ${history.header?.pipeline ?? ''} whose worker is gone.`,
      );
    this.count(history.runs.length, history.runs.length);
    this.owner = new BatchOwner(tools, history, this);
    this.owner.write({ holder: { worker: tools.host.worker, lease: this.lease.id } });
  }

  startRuns({ afterCrash, commands }: Event<'found.claimable'>): void {
    this.claimed.startRuns(afterCrash);
    if (commands) this.claimed.commands.take(commands);
    // One of them may be for a command that was stored while the batch was being read.
    if (this.others) this.readCommands();
  }

  countRunsAsStarted(): void {
    this.count(this.runs, 0);
    if (this.claimed.history.records > 1) this.resumeMs = this.worker.tools.store.clock.now() - this.examinedAt;
  }

  /** If it is alive after all, its handlers should stop. */
  tellFormerOwner(): void {
    const { holder, batch } = this.claimed.history;
    if (holder) nudge(this.worker.tools.store, holder.worker, batch);
  }

  readCommands(): void {
    this.claimed.commands.read();
  }

  stopCommands(): void {
    this.claimed.commands.stop();
  }

  markRecordClosed(): void {
    this.claimed.standing = { isClosed: true };
  }

  listAsEnded(): void {
    this.await(this.claimed.listAsEnded().then(() => ({ type: 'batch.listed' })));
  }

  relinquishRuns(): void {
    this.claimed.relinquishRuns();
  }

  writeHandBack(): void {
    this.claimed.write({ isClosed: false });
  }

  recordMoves(): void {
    for (const run of this.claimed.runsToMove()) this.claimed.writer.append({ type: 'move', run, stage: 'moving' });
  }

  writeParked(): void {
    const { store, host } = this.worker.tools;
    const until = wakeDateOf(this.claimed.waits as Waits);
    this.claimed.write({ parked: { at: store.clock.date(), until, by: host.worker, queue: this.queue } });
  }

  listAsParkedAndStoreWake(): void {
    this.await(
      this.claimed.listAsParkedAndStoreWake().then(() => {
        this.worker.countParking();
        return { type: 'wake.stored' };
      }),
    );
  }

  storeWakeAgain({ parked }: Event<'found.parked'>): void {
    const { store } = this.worker.tools;
    const [{ batch }, own] = [this.message, { ...parked, queue: this.queue }];
    const stored = Promise.all([storeWake(store, batch, own), tidyWakesOf(store, batch, own)]);
    this.await(stored.then(() => ({ type: 'wake.stored' })));
  }

  stopRuns(): void {
    this.owner?.abort();
    this.owner = undefined;
  }

  // Actions on the lease

  ackLease(): void {
    this.lease.ack();
  }

  forgetLease(): void {
    this.lease.forget();
  }

  returnLeaseNow(): void {
    this.lease.release(0);
  }

  returnLeaseSoon({ type }: Event<'found.owned' | 'found.unfit' | 'found.foreign'>): void {
    const { batch, command } = this.message;
    const foreignMs = type === 'found.foreign' ? this.worker.tools.own?.nextDelayMs(batch) : undefined;
    const longestMs = foreignMs ?? (type === 'found.owned' && command ? comeBackMs.command : comeBackMs.other);
    // At a steady pace it could keep in step with this worker's own polling, and never reach another.
    this.lease.release(Math.ceil((0.5 + this.worker.tools.host.random() / 2) * longestMs));
  }

  returnLeaseAfterError({ error }: Event<'step.failed'>): void {
    this.worker.tools.store.logger.error(
      { queue: this.queue, batch: this.message.batch, err: error },
      `A batch was put back, and will be tried again. ${(error as Error).message}`,
    );
    this.lease.release(afterErrorMs);
  }

  setAsideAndAckLease({ error }: Event<'step.failed'>): void {
    setAsideAndAck(this.worker.tools.store, this.queue, this.lease, error);
  }

  /** Frees the batch's room on this worker, and returns its other messages to the queue. */
  leave(): void {
    this.owner?.dispose();
    this.owner = undefined;
    this.worker.remove(this.message.batch);
    for (const lease of this.others?.values() ?? []) lease.release(0);
    this.count(0, 0);
  }

  protected override recover(error: unknown): void {
    if (this.hasEnded) super.recover(error);
    else this.handle({ type: 'step.failed', error });
  }

  private get claimed(): BatchOwner {
    return this.owner as BatchOwner;
  }

  private await(step: Promise<OwnershipEvent>): void {
    step.then(
      (event) => this.handle(event),
      (error: unknown) => this.handle({ type: 'step.failed', error }),
    );
  }

  private count(runs: number, starting: number): void {
    const [moreRuns, moreStarting] = [runs - this.runs, starting - this.starting];
    this.runs = runs;
    this.starting = starting;
    this.worker.count(moreRuns, moreStarting);
  }
}
