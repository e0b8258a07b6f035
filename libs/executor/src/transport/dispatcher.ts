import { endsTask, type Report, type Reporter, type StopTask, type Task } from '@spillway/history';
import { fromWire, toWire, type BlobReader, type SharedParts, type WireValue } from '@spillway/values';
import type { Executor } from '../scheduler/executor.ts';
import type { RankOf } from '../scheduler/run-share.ts';
import { ofFullWorkers } from './job-messages.ts';
import type { Service } from './job-receiver.ts';
import type { JobSender } from './job-sender.ts';
import { Outbox } from './outbox.ts';
import type { Wire } from './peer-watch.ts';
import { RemoteLine } from './remote-line.ts';
import { Ticket } from '../scheduler/ticket.ts';

/** The bus picks who gets an offer, and may pick the worker that a hedge avoids. */
const mostHedgeOffers = 20;
/** How long it remembers that no other worker took a hedge. */
const aloneForMs = 1000;

export interface DispatcherOptions {
  readonly wire: Wire;
  readonly executor: Executor;
  readonly rankOf: RankOf;
  readonly sender: JobSender;
  readonly blobs: BlobReader;
  /** The pools whose tasks this worker takes. */
  readonly pools: ReadonlySet<string>;
  readonly version: string | undefined;
  readonly placement: 'auto' | 'remote';
  /** Set if it takes the tasks of some runs only. */
  readonly own?: { hasRun(id: string): boolean } | undefined;
}

function taskSubject({
  pool,
  pipeline,
  version,
  isIsolated,
}: Pick<Task, 'pool' | 'pipeline' | 'version' | 'isIsolated'>): string {
  const subject = `${isIsolated ? 'isolated' : 'task'}/${pool}/${pipeline}`;
  return version === undefined ? subject : `${subject}/${version}`;
}

/** Finds each task an executor: this worker's while it has room, otherwise whichever other has. */
export class Dispatcher {
  private readonly remote = new Map<string, RemoteLine>();
  private readonly overflow: Outbox<Ticket>;
  private readonly aloneUntil = new Map<string, number>();

  constructor(private readonly options: DispatcherOptions) {
    const { wire, executor } = options;
    this.overflow = new Outbox(wire.clock, {
      next: () => executor.takeSpare(),
      offer: (ticket) => this.offerSpare(ticket),
      refused: (ticket) => executor.add(ticket),
    });
  }

  dispatch(task: Task, report: Reporter): StopTask {
    const ticket = new Ticket(task, report, this.options.wire.engine.clustered && !task.carry);
    this.place(ticket);
    return ticket.cancel.bind(ticket);
  }

  /** As `dispatch`, for a task that has its ticket. */
  place(ticket: Ticket): void {
    if (this.mayRunHere(ticket.task)) this.options.executor.add(ticket);
    else this.sendAway(ticket);
  }

  /** As `dispatch`, to a worker other than `worker` if one will take it. */
  dispatchAwayFrom(worker: string, task: Task, report: Reporter): StopTask {
    const { wire, executor } = this.options;
    const fitsHere = worker !== wire.id && this.mayRunHere(task) && executor.scheduler.hasRoom();
    const isAlone = wire.clock.now() < (this.aloneUntil.get(taskSubject(task)) ?? 0);
    const ticket = new Ticket(task, report, false);
    if (fitsHere || isAlone || !wire.engine.clustered) this.place(ticket);
    else void this.offerToOthers(ticket, worker);
    return ticket.cancel.bind(ticket);
  }

  /** Offers other workers the tasks that wait here. */
  shed(): void {
    this.overflow.pump();
  }

  /** Takes the tasks of `pipelines` from other supervisors: those that need a thread, or the rest. */
  service(pipelines: readonly string[], isIsolated = false): Service {
    const { wire, executor, blobs, pools, version, own } = this.options;
    const { scheduler } = executor;
    const served = [...pools].flatMap((pool) => pipelines.map((pipeline) => ({ pool, pipeline, isIsolated })));
    return {
      subjects: [...new Set(served.flatMap((work) => [taskSubject(work), taskSubject({ ...work, version })]))],
      hasRoom: (promised) => (isIsolated ? scheduler.hasThread(promised) : scheduler.hasRoom(promised)),
      makesRoom: (payload, promised) => scheduler.makesRoomForTask(payload as Task<WireValue>, promised),
      accepts: (payload) => {
        const task = payload as Task<WireValue>;
        return task.protection?.avoids !== wire.id && executor.fits(task) && (own?.hasRun(task.runId) ?? true);
      },
      isTakenOver: (payload) => (payload as Task<WireValue>).isDurable,
      start(payload, line) {
        const given = payload as Task<WireValue>;
        const shared: SharedParts = [];
        const task = {
          ...given,
          deadlineAt: given.deadlineAt + line.aheadMs,
          rows: given.rows && { ...given.rows, endsAt: given.rows.endsAt + line.aheadMs },
          input: fromWire(given.input, blobs, shared),
          others: given.others && fromWire(given.others, blobs),
        };
        const report: Reporter = (news) => {
          const wired = 'value' in news ? { ...news, value: toWire(news.value, [...shared]) } : news;
          const mayBeLost =
            news.type === 'progress' || (news.type === 'started' && !task.isQuarantined && !line.isStale);
          if (!mayBeLost) return line.send(wired, endsTask(news));
          line.mention(wired);
          return undefined;
        };
        const ticket = new Ticket(task, report, false);
        executor.add(ticket);
        return ticket.cancel.bind(ticket);
      },
    };
  }

  close(): void {
    this.overflow.close();
    for (const line of this.remote.values()) line.close();
  }

  private mayRunHere(task: Task): boolean {
    const { wire, pools, version, placement } = this.options;
    // Without a cluster there is no other worker to wait for.
    const fitsVersion = (task.version ?? version) === version || !wire.engine.clustered;
    return (placement === 'auto' || task.carry !== undefined) && pools.has(task.pool) && fitsVersion;
  }

  private async offerToOthers(ticket: Ticket, avoids: string): Promise<void> {
    const { wire, sender } = this.options;
    const task = { ...ticket.task, protection: { isUrgent: true, ...ticket.task.protection, avoids } };
    for (let offers = 0; offers < mostHedgeOffers && !sender.isClosed; offers++) {
      if (await this.offerSpare(ticket, task)) return;
    }
    this.aloneUntil.set(taskSubject(task), wire.clock.now() + aloneForMs);
    this.place(ticket);
  }

  private sendAway(ticket: Ticket): void {
    const { wire, rankOf } = this.options;
    const subject = taskSubject(ticket.task);
    let line = this.remote.get(subject);
    if (!line) {
      line = new RemoteLine(wire.clock, rankOf, (next, isFull, ended) =>
        this.offer(next, isFull ? ofFullWorkers(subject) : subject, ended),
      );
      this.remote.set(subject, line);
    }
    line.add(ticket);
  }

  private offerSpare(ticket: Ticket, task = ticket.task): Promise<boolean> {
    return this.offer(ticket, taskSubject(task), () => this.overflow.hurry(), task);
  }

  /** `ended` is called when a worker that took it no longer has it. */
  private offer(ticket: Ticket, subject: string, ended: () => void, task = ticket.task): Promise<boolean> {
    if (ticket.hasEnded) return Promise.resolve(true);
    // A result that is a patch on the task's input refers to that, and does not bring it back.
    const shared: SharedParts = [];
    const { accepted, cancel } = this.options.sender.offer({
      subject,
      payload: { ...task, input: toWire(task.input, shared), others: task.others && toWire(task.others) },
      isRepeatable: true,
      isLast: (report) => endsTask(report as Report<WireValue>),
      hear: (given) => {
        const report = given as Report<WireValue>;
        if (endsTask(report)) ended();
        return ticket.report(
          'value' in report ? { ...report, value: fromWire(report.value, this.options.blobs, [...shared]) } : report,
        );
      },
      lost: (worker) => {
        ended();
        void ticket.report({ type: 'lost', crashed: worker !== undefined, worker });
      },
    });
    ticket.handle({ type: 'task.offered', recall: cancel });
    return accepted;
  }
}
