import { decodeMessage, FormatError, type Consumption, type Lease, type Subscription } from '@spillway/protocol';
import { BatchHistory } from './batch-history.ts';
import { BatchOwner, type OwnerTools, type Parting } from './batch-owner.ts';
import { listEnded, readCommands } from './commands.ts';
import { headOf, journalLog } from './records.ts';
import { nudge, nudgeSubject, queueOf, type WorkMessage } from './work-queue.ts';

/** Runs that only wait for a timer need no slot, but they do need memory. */
const mostRuns = 100_000;
const comeBackMs = { forOwner: 200, afterError: 5000, unreadable: 60_000 };

export interface IntakeTools extends OwnerTools {
  /** Whether there is room for more runs, besides `starting` that have not asked for a slot yet. */
  hasRoom(starting: number): boolean;
  /** Called whenever a lease arrives. */
  onLease(): void;
}

interface Held {
  lease: Lease;
  owner?: BatchOwner;
  runs: number;
  starting: number;
}

/** Takes batches from the queues of this worker's pipelines, as there is room, and holds their leases. */
export class Intake {
  private readonly held = new Map<string, Held>();
  private consumptions: Consumption[] = [];
  private nudges: Subscription | undefined;
  private runs = 0;
  private starting = 0;
  private isTaking = true;

  constructor(private readonly tools: IntakeTools) {}

  get queues(): string[] {
    const { host, version } = this.tools;
    return host.registry.names.flatMap((name) => (version === undefined ? [name] : [name, queueOf(name, version)]));
  }

  get size(): number {
    return this.held.size;
  }

  /** Whether any batch is doing more than waiting for handlers or timers. */
  get isBusy(): boolean {
    return [...this.held.values()].some(({ owner }) => owner?.isWriting ?? true);
  }

  owns(batch: string): boolean {
    return this.held.get(batch)?.starting === 0;
  }

  async start(): Promise<void> {
    const { store, host } = this.tools;
    this.nudges = store.engine.bus.subscribe(nudgeSubject(host.worker), (bytes) => {
      this.held.get(this.decode(bytes)?.batch ?? '')?.owner?.checkCommands();
    });
    const consumer = {
      hasRoom: () => this.runs < mostRuns && this.tools.hasRoom(this.starting),
      receive: (lease: Lease) => this.receive(lease),
    };
    this.consumptions = await Promise.all(this.queues.map((queue) => store.engine.queues.consume(queue, consumer)));
  }

  resume(): void {
    for (const consumption of this.consumptions) consumption.resume();
  }

  async stopTaking(): Promise<void> {
    this.isTaking = false;
    await Promise.all(this.consumptions.splice(0).map((consumption) => consumption.stop()));
  }

  handBack(): void {
    this.nudges?.stop();
    for (const { owner } of this.held.values()) owner?.handBack();
  }

  /** For when the store cannot be reached to hand anything back. */
  drop(): void {
    for (const { owner } of this.held.values()) owner?.stopped();
  }

  private decode(bytes: Uint8Array): WorkMessage | undefined {
    try {
      const message = decodeMessage(bytes) as WorkMessage;
      if (typeof message.batch === 'string') return message;
      throw new FormatError('It names no batch.');
    } catch (error) {
      this.tools.store.logger.error({}, `A message in the work queue cannot be read. ${(error as Error).message}`);
      return undefined;
    }
  }

  private receive(lease: Lease): void {
    const message = this.decode(lease.bytes);
    if (!message) return lease.release(comeBackMs.unreadable);
    const known = this.held.get(message.batch);
    if (!known) {
      this.tools.onLease();
      const held: Held = { lease, runs: 0, starting: 0 };
      this.held.set(message.batch, held);
      return this.take(message, held);
    }
    if (known.lease.id === lease.id) {
      // Delivered again, as after a leader election. Only the newest delivery may be answered.
      known.lease.forget();
      known.lease = lease;
    } else if (message.command && known.owner?.hasAnswered(message.command)) lease.ack();
    else {
      if (message.command) known.owner?.checkCommands();
      lease.release(message.command ? comeBackMs.forOwner : comeBackMs.afterError);
    }
  }

  private take(message: WorkMessage, held: Held): void {
    this.count(held, 1, 1);
    this.claim(message, held).catch((error: unknown) => {
      this.tools.store.logger.error(
        { batch: message.batch },
        `A batch could not be taken on. ${(error as Error).message}`,
      );
      this.leave(message, held, (lease) =>
        lease.release(error instanceof FormatError ? comeBackMs.unreadable : comeBackMs.afterError),
      );
    });
  }

  private async claim(message: WorkMessage, held: Held): Promise<void> {
    const { store, host } = this.tools;
    const { batch, first, command } = message;
    const history = new BatchHistory(store, batch);
    // A fresh batch is claimed on trust: if the journal has moved on, the claim fails and it is read after all.
    if (first) await history.take(first);
    else if (await this.deferToHolder(message, held)) return;
    else await history.refresh();
    const isFresh =
      history.runs.every((run) => run.status === 'pending' && run.revision === 1) && !command && !history.holder;
    const known = isFresh ? undefined : await readCommands(store, batch, 0);
    const isAnswered = known?.commands.every(({ id, run }) => history.runs[run]?.answerTo(id)) ?? true;
    if (!history.header || (history.hasEnded && isAnswered && !history.holder)) {
      // Its last owner may have died between closing it and saying so in the indexes.
      if (history.header && !command) await listEnded(store, history, true);
      return this.leave(message, held, (lease) => lease.ack());
    }
    const previous = history.holder;
    const afterCrash = previous !== undefined && (await store.engine.presence.probe(previous.worker)) !== 'alive';
    if (previous && !afterCrash && previous.lease !== held.lease.id) return this.take({ batch, command }, held);
    if (!this.isTaking) return this.leave(message, held, (lease) => lease.release(0));
    if (afterCrash)
      store.logger.info(
        { batch, from: previous.worker },
        `Resuming runs of ${history.header.pipeline} whose worker is gone.`,
      );
    this.count(held, history.runs.length, history.runs.length);
    held.owner = new BatchOwner(this.tools, history, {
      holder: { worker: host.worker, lease: held.lease.id },
      afterCrash,
      claimed: () => this.count(held, held.runs, 0),
      parted: (how) => this.parted(message, held, how),
    });
    held.owner.start(known);
  }

  /** Resolves with true if a living worker has the batch under another message, and this one has been dealt with. */
  private async deferToHolder(message: WorkMessage, held: Held): Promise<boolean> {
    const { store } = this.tools;
    const last = await store.engine.logs.last(journalLog(message.batch));
    const holder = last && headOf(last).holder;
    if (!holder || holder.lease === held.lease.id || (await store.engine.presence.probe(holder.worker)) !== 'alive')
      return false;
    if (message.command) nudge(store, holder.worker, message.batch);
    this.leave(message, held, (lease) => (message.command ? lease.release(comeBackMs.forOwner) : lease.ack()));
    return true;
  }

  private parted(message: WorkMessage, held: Held, how: Parting): void {
    held.owner = undefined;
    if (how === 'outrun' && this.isTaking) return this.take({ ...message, first: undefined }, held);
    this.leave(message, held, (lease) => {
      if (how === 'closed') lease.ack();
      else if (how === 'fenced') lease.forget();
      else lease.release(how === 'broken' ? comeBackMs.afterError : 0);
    });
  }

  private leave({ batch }: WorkMessage, held: Held, settle: (lease: Lease) => void): void {
    this.held.delete(batch);
    settle(held.lease);
    this.count(held, 0, 0);
  }

  private count(held: Held, runs: number, starting: number): void {
    const isLighter = runs < held.runs || starting < held.starting;
    this.runs += runs - held.runs;
    this.starting += starting - held.starting;
    Object.assign(held, { runs, starting });
    if (isLighter) this.resume();
  }
}
