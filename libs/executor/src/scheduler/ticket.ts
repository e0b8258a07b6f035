import { Machine, type Effects, type StateOf } from '@spillway/actors';
import type { Rostered } from '@spillway/base';
import { endsTask, type Report, type Reporter, type StopTask, type Task } from '@spillway/history';
import type { Line } from './line.ts';
import type { NodeTraits } from './rank.ts';
import type { Claim } from './run-share.ts';
import { taskChart } from './task-chart.ts';

/** An executor, as the tickets in its line and its slots use it. */
export interface TicketHost {
  /** The tasks that have begun, and have left their slots to wait for a limit or a breaker. */
  heldTasks: number;
  enqueue(ticket: Ticket): void;
  requeue(ticket: Ticket): void;
  vacate(ticket: Ticket): void;
  release(ticket: Ticket): void;
  mayKeepSlot(ticket: Ticket): boolean;
  keepSlot(ticket: Ticket): void;
}

type Queued = { readonly type: 'task.queued'; readonly host: TicketHost };
type Forwarded = { readonly type: 'task.forwarded'; readonly line: Line<Ticket> };
type Offered = { readonly type: 'task.offered'; readonly recall: StopTask };
type Ended = { readonly type: 'task.ended'; readonly hasReturned: boolean };
type Notice =
  'slot.granted' | 'slot.reclaimed' | 'calls.blocked' | 'call.unblocked' | 'task.recalled' | 'task.cancelled';

const returned: Ended = { type: 'task.ended', hasReturned: true };
const endedOtherwise: Ended = { type: 'task.ended', hasReturned: false };

/** A task, from when a worker is given it until its last report. It runs `taskChart`. */
export class Ticket
  extends Machine<Queued | Forwarded | Offered | Ended | { readonly type: Notice }, StateOf<typeof taskChart.config>>
  implements Effects<typeof taskChart.config>, Claim<Task>, Rostered
{
  before: Claim['before'] = undefined;
  after: Claim['after'] = undefined;
  share: Claim['share'] = undefined;
  stage: Claim['stage'] = undefined;
  isWaiting = false;
  isAlone = false;
  arrival = 0;
  rosterPlace = -1;
  /** Of its node in this worker's code, once it has been given to this worker. */
  traits: NodeTraits | undefined = undefined;
  /** The wide runs that filled this worker when it came. */
  wideRunsMet = 0;
  attempt: { resume(): void; windDown(): void; abandon(): void } | undefined = undefined;
  private host!: TicketHost;
  private recall: StopTask | undefined = undefined;

  constructor(
    readonly task: Task,
    private readonly reporter: Reporter,
    /** Whether another worker may be given it while it waits. */
    public isMovable: boolean,
  ) {
    super(taskChart);
  }

  get isOnline(): boolean {
    return !this.task.isDurable;
  }

  get isChunk(): boolean {
    return this.task.rows !== undefined;
  }

  /** The last report frees its place before the supervisor hears it. Any that come later are dropped. */
  report(news: Report): ReturnType<Reporter> {
    if (this.hasEnded) return undefined;
    if (endsTask(news)) this.handle(news.type === 'returned' ? returned : endedOtherwise);
    return this.tell(news);
  }

  /** Stops it, wherever it has got to. */
  cancel(when?: Parameters<StopTask>[0]): void {
    this.handle({ type: when === 'afterItsCalls' ? 'task.recalled' : 'task.cancelled' });
  }

  joinLine({ host }: Queued): void {
    this.host = host;
    host.enqueue(this);
  }

  /** It has begun here, so no other worker can take it over. */
  rejoinLine(): void {
    this.isMovable = false;
    this.host.requeue(this);
  }

  vacateSlot(): void {
    this.host.vacate(this);
  }

  releasePlace(): void {
    this.host.release(this);
  }

  mayKeepSlot({ hasReturned }: Ended): boolean {
    return hasReturned && this.traits?.hasNext === true && this.host.mayKeepSlot(this);
  }

  keepSlot(): void {
    this.host.keepSlot(this);
  }

  countAsHeld(): void {
    this.host.heldTasks++;
  }

  stopCountingAsHeld(): void {
    this.host.heldTasks--;
  }

  startNoMoreCalls(): void {
    this.attempt?.windDown();
  }

  handBack(): void {
    void this.tell({ type: 'lost', crashed: false });
  }

  abortAttempt(): void {
    this.attempt?.abandon();
  }

  joinRemoteLine({ line }: Forwarded): void {
    line.add(this, false);
  }

  rejoinRemoteLine({ line }: Forwarded): void {
    line.add(this, true);
  }

  leaveRemoteLine(): void {
    this.share?.line.leave(this);
  }

  noteOffer({ recall }: Offered): void {
    this.recall = recall;
  }

  windDownOffer(): void {
    this.recall?.('afterItsCalls');
  }

  recallOffer(): void {
    this.recall?.();
  }

  protected tell(news: Report): ReturnType<Reporter> {
    return this.reporter(news);
  }
}
