import { hasRoom, makesRoom, mostBacklogMs } from './admission.ts';
import { Line, rootPipeline } from './line.ts';
import { givesWay, keepsSlot } from './policy.ts';
import type { Claimant, RankOf } from './run-share.ts';
import type { Ticket } from './ticket.ts';

export interface Capacity {
  readonly slots: number;
  readonly threads: number;
}

/** Hands out a worker's slots and threads by the policy, and says what more it can take. It has no clock, and calls nothing. */
export class Scheduler {
  /** How long a task has lately held the main thread. */
  msPerTask = 0;
  private freeSlots: number;
  private freeThreads: number;
  private readonly plain: Line<Ticket>;
  /** Tasks that need more than a slot have lines of their own, so that they hold up no other task. */
  private readonly isolated: Line<Ticket>;
  private readonly quarantined: Line<Ticket>;
  private readonly lines: readonly Line<Ticket>[];
  private lastLine = 0;
  /** The one quarantined task that has begun. */
  private suspect: Ticket | undefined;
  /** The tasks here, waiting or running, that are not first attempts. */
  private retries = 0;
  private readonly givingWay = new Set<Ticket>();

  constructor(
    private readonly capacity: Capacity,
    rankOf: RankOf,
  ) {
    this.freeSlots = capacity.slots;
    this.freeThreads = capacity.threads;
    this.lines = [
      (this.plain = new Line(rankOf)),
      (this.isolated = new Line(rankOf)),
      (this.quarantined = new Line(rankOf)),
    ];
  }

  get waiting(): number {
    return this.plain.size + this.isolated.size + this.quarantined.size;
  }

  /** Whether `take` would give a ticket. */
  get canStart(): boolean {
    return this.freeSlots > 0 && this.lines.some((line) => this.isReady(line));
  }

  /** The wide runs here, if a task that came now would have to wait. */
  get wideRunsInTheWay(): number {
    return this.plain.size >= this.freeSlots ? this.plain.wideRuns : 0;
  }

  /** `hasBegun` says that its run has had turns already. */
  add(ticket: Ticket, hasBegun: boolean, rank?: number): void {
    if (ticket.task.attempt > 1) this.retries++;
    this.lineFor(ticket).add(ticket, hasBegun, rank);
  }

  /** Gives a slot, and a thread if it needs one, to the task whose turn it is. */
  take(): Ticket | undefined {
    if (this.freeSlots <= 0) return undefined;
    const ticket = (this.plain.size === this.waiting ? this.plain : this.nextLine())?.take();
    if (!ticket) return undefined;
    this.freeSlots--;
    if (ticket.task.isIsolated) this.freeThreads--;
    if (ticket.task.isQuarantined) this.suspect = ticket;
    return ticket;
  }

  /** Takes the task out of its line, or frees its slot. It may be added again. */
  leave(ticket: Ticket): void {
    if (!ticket.share) return;
    if (ticket.task.attempt > 1) this.retries--;
    if (!ticket.isWaiting) {
      this.freeSlots++;
      if (ticket.task.isIsolated) this.freeThreads++;
      if (this.givingWay.size > 0) this.givingWay.delete(ticket);
    }
    ticket.share.line.leave(ticket);
  }

  /** As `leave`, for good. */
  end(ticket: Ticket): void {
    this.leave(ticket);
    if (ticket === this.suspect) this.suspect = undefined;
  }

  /** Whether a chunk that has had its slot for `heldMs` should start no more rows. */
  mustGiveWay(chunk: Ticket, heldMs: number): boolean {
    if ((this.freeSlots > 0 && this.freeThreads > 0) || !chunk.share) return false;
    if (chunk.isWaiting || chunk.task.isQuarantined) return false;
    const { plain, isolated, givingWay } = this;
    const helpsPlain = this.freeSlots <= 0;
    const helpsIsolated = this.freeThreads > 0 || chunk.task.isIsolated === true;
    const slotlessRuns =
      (helpsPlain && plain.isNextSlotless ? plain.slotlessRuns : 0) +
      (helpsIsolated && isolated.isNextSlotless ? isolated.slotlessRuns : 0);
    if (slotlessRuns === 0) return false;
    let { slots } = chunk.share;
    for (const other of givingWay) if (other.share === chunk.share) slots--;
    const wideRuns = plain.wideRuns + isolated.wideRuns;
    if (!givesWay({ slots, heldMs, wideRuns, slotlessRuns, givingWay: givingWay.size })) return false;
    givingWay.add(chunk);
    return true;
  }

  /** Whether the slot of a task that has returned is kept for its run's next task, as `kept` others are. */
  mayKeepSlot({ task, share, isWaiting, wideRunsMet }: Ticket, kept: number): boolean {
    if (wideRunsMet === 0 || !share || isWaiting || task.isIsolated || task.isQuarantined) return false;
    return keepsSlot({ isWide: share.wideIn !== undefined, wideRunsMet, kept, slots: this.capacity.slots });
  }

  /** Gives up the task that would wait longest, if another worker may have it. */
  takeSpare(isShortOfTime: boolean): Ticket | undefined {
    // A task that would soon have its turn here costs more to send away than to run.
    const isStuck = this.freeSlots <= 0 || (isShortOfTime && this.plain.size * this.msPerTask > mostBacklogMs);
    let spare = isStuck ? this.plain.last(isMovable) : undefined;
    if (isStuck || this.freeThreads <= 0) spare ??= this.isolated.last(isMovable);
    if (spare) this.leave(spare);
    return spare;
  }

  /** Whether it has a slot and the time for another task, besides `promised` that are on their way. */
  hasRoom(promised = 0): boolean {
    return this.hasRoomWithout(0, promised);
  }

  /** As `hasRoom`, for an isolated task. */
  hasThread(promised = 0): boolean {
    return this.isolated.size + promised < this.freeThreads && this.hasRoom(promised);
  }

  /** As `hasRoom`, for a new run. Retries do not count, or enough of them would keep every new run out. */
  hasRoomForRun(promised = 0): boolean {
    return this.hasRoomWithout(this.retries, promised);
  }

  /** Whether it takes a new run although it has no room. */
  makesRoomForRun(pipeline: string, isOnline: boolean, promised: number): boolean {
    const peers = this.lines.map((line) => (isOnline ? line.online : line.durable));
    return makesRoom({ peers, pipeline, promised }, this.capacity.slots, this.msPerTask);
  }

  /** Whether it takes, although it has no room, a task whose run has no slot on any worker. */
  makesRoomForTask(task: Claimant & Pick<Ticket['task'], 'isDurable' | 'isIsolated'>, promised: number): boolean {
    const pipeline = rootPipeline(task);
    if (!this.makesRoomForRun(pipeline, !task.isDurable, promised)) return false;
    const peers = [task.isDurable ? this.isolated.durable : this.isolated.online];
    return !task.isIsolated || makesRoom({ peers, pipeline, promised }, this.capacity.threads, 0);
  }

  private hasRoomWithout(ignored: number, promised: number): boolean {
    const tasks = this.capacity.slots - this.freeSlots + this.waiting - ignored;
    const load = { total: tasks + promised, waiting: Math.min(tasks, this.plain.size) + promised };
    return hasRoom(load, this.capacity.slots, this.msPerTask);
  }

  private lineFor(ticket: Ticket): Line<Ticket> {
    const { isQuarantined, isIsolated } = ticket.task;
    if (isQuarantined && ticket !== this.suspect) return this.quarantined;
    return isIsolated ? this.isolated : this.plain;
  }

  private isReady(line: Line<Ticket>): boolean {
    if (line.size === 0) return false;
    if (line === this.quarantined) return !this.suspect;
    return line === this.plain || this.freeThreads > 0;
  }

  /** The lines take turns, but one whose next run has no slot goes before one whose next run has. */
  private nextLine(): Line<Ticket> | undefined {
    const { lines, lastLine } = this;
    const ready = [...lines.slice(lastLine + 1), ...lines.slice(0, lastLine + 1)].filter((line) => this.isReady(line));
    const line = ready.find(({ isNextSlotless }) => isNextSlotless) ?? ready[0];
    if (line) this.lastLine = lines.indexOf(line);
    return line;
  }
}

function isMovable(ticket: Ticket): boolean {
  return ticket.isMovable;
}
