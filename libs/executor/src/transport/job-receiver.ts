import { Chart, Machine, type Effects } from '@spillway/actors';
import { addTo } from '@spillway/base';
import type { Subscription } from '@spillway/engine';
import type { StopTask } from '@spillway/history';
import { Bundles } from './bundles.ts';
import { ofFullWorkers, receiverSubject, senderSubject } from './job-messages.ts';
import type { Offer, OfferReply, Offers, PeerMessage } from './job-messages.ts';
import { PeerWatch, receiving, type Wire } from './peer-watch.ts';
import { ReceivedJob, type ReceivedJobHost } from './received-job.ts';

const ackWithinMs = 5000;
const reportsPerMessage = 32;
/** An offer that took this long to arrive may have been given to another worker since. */
const staleAfterMs = 500;

/** The way back to whoever sent a job. */
export interface Line {
  /** Set if the sender should be heard from before anything is done. */
  readonly isStale: boolean;
  /** What to add to a time of the sender's steady clock, to get the same moment on this process's. */
  readonly aheadMs: number;
  /** Reports arrive in order, each once. Resolves when the sender has dealt with this one, or the job is dropped. */
  send(report: object, isLast: boolean): Promise<void>;
  /** For a report that may be lost, and that nothing waits for. */
  mention(report: object): void;
}

export interface Service {
  readonly subjects: readonly string[];
  /** Whether it can take another job, besides `promised` that it is about to be given. */
  hasRoom(promised?: number): boolean;
  /** Whether it takes this job although it has no room, when no worker that has room has taken it. */
  makesRoom(payload: unknown, promised: number): boolean;
  /** False leaves this one job to another worker. */
  accepts?(payload: unknown): boolean;
  /** Whether another process sends the job again if its sender is lost. If not, the job waits a while for its sender. */
  isTakenOver?(payload: unknown): boolean;
  start(payload: unknown, line: Line): StopTask;
}

/** A worker's side of the offers. An offer that was on its way may still arrive when it no longer listens. */
export const receiverChart = new Chart({
  id: 'receiver',
  initial: 'taking',
  states: {
    taking: {
      on: {
        'room.changed': { actions: 'listenWhereThereIsRoom' },
        'offers.arrived': { actions: 'takeWhatFits' },
        'drain.began': { target: 'draining', actions: 'stopAllListening' },
      },
    },
    draining: { on: { 'offers.arrived': { actions: 'refuseOffers' }, 'drain.ended': 'closed' } },
    closed: { type: 'final', entry: ['dropJobs', 'stopAnswering'] },
  },
});

interface OffersArrived {
  readonly type: 'offers.arrived';
  readonly service: Service;
  /** Whether they came on the subject for full workers. */
  readonly whenFull: boolean;
  readonly message: Offers;
  readonly reply: (content: OfferReply) => void;
}

/** Takes jobs from other processes while there is room, and drops those whose sender is gone. */
export class JobReceiver
  extends Machine<OffersArrived | { readonly type: 'room.changed' | 'drain.began' | 'drain.ended' }>
  implements Effects<typeof receiverChart.config>
{
  private readonly held = new Map<string, ReceivedJob>();
  private readonly listening = new Map<Service, Subscription[]>();
  private readonly listeningWhenFull: Subscription[];
  private readonly host: ReceivedJobHost;
  private readonly watch: PeerWatch;
  private readonly subscription: Subscription;

  constructor(
    private readonly wire: Wire,
    private readonly services: readonly Service[],
  ) {
    super(receiverChart);
    const reports: ReceivedJobHost['reports'] = new Bundles(wire.engine.bus, {
      mostItems: reportsPerMessage,
      answerWithinMs: ackWithinMs,
      spread: () => 1,
      defer: (send) => wire.clock.soon(send),
      message: (items): PeerMessage => ({ type: 'reports', reports: items }),
    });
    this.host = { clock: wire.clock, reports, forget: ({ from, id }) => void this.held.delete(`${from} ${id}`) };
    this.watch = new PeerWatch(wire, {
      shared: () => this.bySender(),
      ask: (peer, jobs) => [senderSubject(peer), { type: 'stillWanted', from: wire.id, jobs }],
      movable: (peer, jobs) => jobs.filter((job) => this.held.get(`${peer} ${job}`)?.isTakenOver),
      lose: (peer, job) => this.drop(peer, job),
    });
    const receive = receiving(wire.logger, (given, reply) => {
      const message = given as PeerMessage;
      if (message.type === 'cancel') this.drop(message.from, message.job);
      else if (message.type === 'windDown')
        this.held.get(`${message.from} ${message.job}`)?.handle({ type: 'job.recalled' });
      else if ('jobs' in message)
        reply({ forgotten: message.jobs.filter((job) => !this.held.has(`${message.from} ${job}`)) });
    });
    this.subscription = wire.engine.bus.subscribe(receiverSubject(wire.id), receive);
    this.listeningWhenFull = services.flatMap((service) => this.listen(service, true));
    this.refresh();
  }

  get size(): number {
    return this.held.size;
  }

  refresh(): void {
    this.handle({ type: 'room.changed' });
  }

  stopTaking(): void {
    this.handle({ type: 'drain.began' });
  }

  /** Stops the jobs that it still has. Their senders learn that they were handed back, not that the worker crashed. */
  async close(handedBack: object): Promise<void> {
    this.stopTaking();
    const told = [...this.held.values()].map((job) => {
      job.handle({ type: 'worker.closed' });
      return job.send(handedBack, true);
    });
    if (told.length > 0)
      await new Promise((resolve) => {
        const cancel = this.wire.clock.at(this.wire.clock.now() + 1000, () => resolve(undefined));
        void Promise.all(told).then(cancel).then(resolve);
      });
    this.handle({ type: 'drain.ended' });
  }

  /** A full worker does not listen, so that offers go to the others. */
  listenWhereThereIsRoom(): void {
    for (const service of this.services)
      if (!this.listening.has(service) && service.hasRoom()) this.listening.set(service, this.listen(service, false));
  }

  stopAllListening(): void {
    for (const service of this.services) this.stopListening(service);
    for (const subscription of this.listeningWhenFull) subscription.stop();
  }

  takeWhatFits({ service, whenFull, message, reply }: OffersArrived): void {
    const { from, sentAt, senderTime, offers } = message;
    const { clock } = this.wire;
    const travelMs = Math.max(0, clock.date() - sentAt);
    const isStale = travelMs > staleAfterMs;
    // A long journey may only mean that the store's clock has just been set. The sender keeps its own deadlines in any case.
    const aheadMs = clock.now() - (isStale ? 0 : travelMs) - senderTime;
    const taken: Offer[] = [];
    for (const offer of offers) {
      const fits = service.hasRoom(taken.length) || (whenFull && service.makesRoom(offer.payload, taken.length));
      if (fits && service.accepts?.(offer.payload) !== false) taken.push(offer);
    }
    // The answer goes first, or a handler that blocks the thread would keep it back.
    reply({ worker: this.wire.id, taken: taken.map(({ job }) => job) });
    for (const { job: id, payload } of taken) {
      const job = new ReceivedJob(from, id, service.isTakenOver?.(payload) ?? false, this.host);
      this.held.set(`${from} ${id}`, job);
      this.watch.start();
      const line = { isStale, aheadMs, send: job.send.bind(job), mention: job.mention.bind(job) };
      job.cancelWork = service.start(payload, line);
    }
    if (!service.hasRoom()) this.stopListening(service);
  }

  refuseOffers({ reply }: OffersArrived): void {
    reply({ worker: this.wire.id, taken: [] });
  }

  dropJobs(): void {
    for (const job of this.held.values()) job.handle({ type: 'job.dropped' });
  }

  stopAnswering(): void {
    this.watch.stop();
    this.subscription.stop();
  }

  private listen(service: Service, whenFull: boolean): Subscription[] {
    const { logger, engine } = this.wire;
    const receive = receiving(logger, (message, reply) =>
      this.handle({ type: 'offers.arrived', service, whenFull, message: message as Offers, reply }),
    );
    return service.subjects.map((subject) =>
      engine.bus.subscribe(whenFull ? ofFullWorkers(subject) : subject, receive, 'workers'),
    );
  }

  private stopListening(service: Service): void {
    for (const subscription of this.listening.get(service) ?? []) subscription.stop();
    this.listening.delete(service);
  }

  private drop(from: string, job: number): void {
    this.held.get(`${from} ${job}`)?.handle({ type: 'job.dropped' });
  }

  private bySender(): Map<string, number[]> {
    const shared = new Map<string, number[]>();
    for (const { from, id } of this.held.values()) addTo(shared, from, id);
    return shared;
  }
}
