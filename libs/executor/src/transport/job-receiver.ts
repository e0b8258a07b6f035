import { addTo, sleep, type Cancel } from '@spillway/base';
import type { Subscription } from '@spillway/engine';
import { Bundles } from './bundles.ts';
import { ofFullWorkers, receiverSubject, senderSubject } from './job-messages.ts';
import type { NumberedReport, Offer, OfferReply, Offers, PeerMessage, PeerReply } from './job-messages.ts';
import { PeerWatch, receiving, type Wire } from './peer-watch.ts';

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
  start(payload: unknown, line: Line): Cancel;
}

interface Held {
  readonly from: string;
  readonly job: number;
  readonly isTakenOver: boolean;
  cancel?: Cancel | undefined;
  sequence: number;
  sending?: Promise<void>;
}

/** Takes jobs from other processes while there is room, and drops those whose sender is gone. */
export class JobReceiver {
  private readonly held = new Map<string, Held>();
  private readonly listening = new Map<Service, Subscription[]>();
  private readonly listeningWhenFull: Subscription[];
  private readonly reports: Bundles<NumberedReport, PeerReply>;
  private readonly watch: PeerWatch;
  private readonly subscription: Subscription;
  private isTaking = true;

  constructor(
    private readonly wire: Wire,
    private readonly services: readonly Service[],
  ) {
    this.reports = new Bundles(wire.engine.bus, {
      mostItems: reportsPerMessage,
      answerWithinMs: ackWithinMs,
      spread: () => 1,
      defer: (send) => wire.clock.soon(send),
      message: (reports): PeerMessage => ({ type: 'reports', reports }),
    });
    this.watch = new PeerWatch(wire, {
      shared: () => this.bySender(),
      ask: (peer, jobs) => [senderSubject(peer), { type: 'stillWanted', from: wire.id, jobs }],
      movable: (peer, jobs) => jobs.filter((job) => this.held.get(`${peer} ${job}`)?.isTakenOver),
      lose: (peer, job) => this.drop(peer, job),
    });
    const receive = receiving(wire.logger, (given, reply) => {
      const message = given as PeerMessage;
      if (message.type === 'cancel') this.drop(message.from, message.job);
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

  /** Listens again for the services that have room. A full worker does not listen, so that offers go to the others. */
  refresh(): void {
    for (const service of this.services) {
      if (this.isTaking && !this.listening.has(service) && service.hasRoom())
        this.listening.set(service, this.listen(service, false));
    }
  }

  stopTaking(): void {
    this.isTaking = false;
    for (const service of this.services) this.stopListening(service);
    for (const subscription of this.listeningWhenFull.splice(0)) subscription.stop();
  }

  /** Stops the jobs that it still has. Their senders learn that they were handed back, not that the worker crashed. */
  async close(handedBack: object): Promise<void> {
    this.stopTaking();
    const told = [...this.held.values()].map((held) => (held.cancel?.(), this.send(held, handedBack, true)));
    if (told.length > 0)
      await new Promise((resolve) => {
        const cancel = this.wire.clock.at(this.wire.clock.now() + 1000, () => resolve(undefined));
        void Promise.all(told).then(cancel).then(resolve);
      });
    this.held.clear();
    this.watch.stop();
    this.subscription.stop();
  }

  private listen(service: Service, whenFull: boolean): Subscription[] {
    const { logger, engine } = this.wire;
    const receive = receiving(logger, (offers, reply) => this.consider(service, whenFull, offers as Offers, reply));
    return service.subjects.map((subject) =>
      engine.bus.subscribe(whenFull ? ofFullWorkers(subject) : subject, receive, 'workers'),
    );
  }

  private stopListening(service: Service): void {
    for (const subscription of this.listening.get(service) ?? []) subscription.stop();
    this.listening.delete(service);
  }

  private consider(service: Service, whenFull: boolean, message: Offers, reply: (content: OfferReply) => void): void {
    const { from, sentAt, senderTime, offers } = message;
    const { clock } = this.wire;
    const travelMs = Math.max(0, clock.date() - sentAt);
    const isStale = travelMs > staleAfterMs;
    // A long journey may only mean that the store's clock has just been set. The sender keeps its own deadlines in any case.
    const aheadMs = clock.now() - (isStale ? 0 : travelMs) - senderTime;
    const taken: Offer[] = [];
    for (const offer of offers) {
      const fits = service.hasRoom(taken.length) || (whenFull && service.makesRoom(offer.payload, taken.length));
      if (this.isTaking && fits && service.accepts?.(offer.payload) !== false) taken.push(offer);
    }
    // The answer goes first, or a handler that blocks the thread would keep it back.
    reply({ worker: this.wire.id, taken: taken.map(({ job }) => job) });
    for (const offer of taken) this.take(service, from, offer, { isStale, aheadMs });
    if (!service.hasRoom()) this.stopListening(service);
  }

  private take(
    service: Service,
    from: string,
    { job, payload }: Offer,
    timing: Pick<Line, 'isStale' | 'aheadMs'>,
  ): void {
    const held: Held = { from, job, isTakenOver: service.isTakenOver?.(payload) ?? false, sequence: 0 };
    this.held.set(`${from} ${job}`, held);
    this.watch.start();
    held.cancel = service.start(payload, {
      isStale: timing.isStale,
      aheadMs: timing.aheadMs,
      send: (report, isLast) => this.send(held, report, isLast),
      mention: (report) => {
        if (!held.sending) this.reports.add(senderSubject(from), this.numbered(held, report)).catch(() => undefined);
      },
    });
  }

  private numbered(held: Held, report: object): NumberedReport {
    return { job: held.job, sequence: ++held.sequence, report };
  }

  private send(held: Held, report: object, isLast: boolean): Promise<void> {
    const numbered = this.numbered(held, report);
    // There is nothing left to stop, and the map's discarded tables would keep the whole job alive through it.
    if (isLast) held.cancel = undefined;
    const deliver = async (): Promise<void> => {
      const key = `${held.from} ${held.job}`;
      while (this.held.has(key)) {
        try {
          const { forgotten } = await this.reports.add(senderSubject(held.from), numbered);
          if (forgotten.includes(held.job)) this.drop(held.from, held.job);
          else if (isLast) this.held.delete(key);
          break;
        } catch {
          await sleep(this.wire.clock, 100);
        }
      }
      if (held.sending === sending) held.sending = undefined;
    };
    const sending = (held.sending ?? Promise.resolve()).then(deliver);
    return (held.sending = sending);
  }

  private drop(from: string, job: number): void {
    const held = this.held.get(`${from} ${job}`);
    if (this.held.delete(`${from} ${job}`)) held?.cancel?.();
  }

  private bySender(): Map<string, number[]> {
    const shared = new Map<string, number[]>();
    for (const { from, job } of this.held.values()) addTo(shared, from, job);
    return shared;
  }
}
