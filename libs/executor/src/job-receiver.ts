import { addTo, decodeMessage, encodeMessage, sleep, type Cancel, type Subscription } from '@spillway/protocol';
import { receiverSubject, senderSubject, type Offer, type PeerMessage, type PeerReply } from './job-messages.ts';
import { PeerWatch, receiving, type Wire } from './peer-watch.ts';

const ackWithinMs = 5000;
/** An offer that took this long to arrive may have been given to another worker since. */
const staleAfterMs = 500;

/** The way back to whoever sent a job. */
export interface Line {
  /** Set if the sender should be heard from before anything is done. */
  readonly isStale: boolean;
  /** Reports arrive in order, each once. Resolves when the sender has dealt with this one, or the job is dropped. */
  send(report: object, isLast: boolean): Promise<void>;
  /** For a report that may be lost, and that nothing waits for. */
  mention(report: object): void;
}

export interface Service {
  readonly subjects: readonly string[];
  hasRoom(): boolean;
  /** False leaves this one job to another worker. */
  accepts?(payload: unknown): boolean;
  start(payload: unknown, line: Line): Cancel;
}

interface Held {
  readonly from: string;
  readonly job: number;
  cancel?: Cancel;
  sequence: number;
  sending?: Promise<void>;
}

/** Takes jobs from other processes while there is room, and drops those whose sender is gone. */
export class JobReceiver {
  private readonly held = new Map<string, Held>();
  private readonly listening = new Map<Service, Subscription[]>();
  private readonly watch: PeerWatch;
  private readonly subscription: Subscription;
  private isTaking = true;

  constructor(
    private readonly wire: Wire,
    private readonly services: readonly Service[],
  ) {
    this.watch = new PeerWatch(wire, {
      shared: () => this.bySender(),
      ask: (peer, jobs) => [senderSubject(peer), { type: 'stillWanted', from: wire.id, jobs }],
      lose: (peer, job) => this.drop(peer, job),
    });
    const receive = receiving(wire.logger, (given, reply) => {
      const message = given as PeerMessage;
      if (message.type === 'cancel') this.drop(message.from, message.job);
      else if ('jobs' in message)
        reply({ forgotten: message.jobs.filter((job) => !this.held.has(`${message.from} ${job}`)) });
    });
    this.subscription = wire.engine.bus.subscribe(receiverSubject(wire.id), receive);
    this.refresh();
  }

  get size(): number {
    return this.held.size;
  }

  /** Listens again for the services that have room. A full worker does not listen, so that offers go to the others. */
  refresh(): void {
    for (const service of this.services) {
      if (!this.isTaking || this.listening.has(service) || !service.hasRoom()) continue;
      const receive = receiving(this.wire.logger, (offer, reply) => this.consider(service, offer as Offer, reply));
      this.listening.set(
        service,
        service.subjects.map((subject) => this.wire.engine.bus.subscribe(subject, receive, 'workers')),
      );
    }
  }

  stopTaking(): void {
    this.isTaking = false;
    for (const service of this.services) this.stopListening(service);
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

  private stopListening(service: Service): void {
    for (const subscription of this.listening.get(service) ?? []) subscription.stop();
    this.listening.delete(service);
  }

  private consider(service: Service, { from, job, sentAt, payload }: Offer, reply: (content: object) => void): void {
    if (!this.isTaking || !service.hasRoom()) {
      this.stopListening(service);
      return reply({});
    }
    if (service.accepts?.(payload) === false) return reply({});
    const held: Held = { from, job, sequence: 0 };
    this.held.set(`${from} ${job}`, held);
    reply({ worker: this.wire.id });
    this.watch.start();
    held.cancel = service.start(payload, {
      isStale: this.wire.clock.now() - sentAt > staleAfterMs,
      send: (report, isLast) => this.send(held, report, isLast),
      mention: (report) => {
        if (!held.sending) this.wire.engine.bus.publish(senderSubject(from), this.numbered(held, report));
      },
    });
    if (!service.hasRoom()) this.stopListening(service);
  }

  private numbered(held: Held, report: object): Uint8Array {
    return encodeMessage({ type: 'report', job: held.job, sequence: ++held.sequence, report } satisfies PeerMessage);
  }

  private send(held: Held, report: object, isLast: boolean): Promise<void> {
    const bytes = this.numbered(held, report);
    const deliver = async (): Promise<void> => {
      const { engine, clock } = this.wire;
      const key = `${held.from} ${held.job}`;
      while (this.held.has(key)) {
        try {
          const answer = await engine.bus.request(senderSubject(held.from), bytes, ackWithinMs + bytes.length / 5000);
          if ((decodeMessage(answer) as PeerReply).forgotten.length > 0) this.drop(held.from, held.job);
          else if (isLast) this.held.delete(key);
          break;
        } catch {
          await sleep(clock, 100);
        }
      }
      if (held.sending === sending) held.sending = undefined;
    };
    const sending = held.sending ? held.sending.then(deliver) : Promise.resolve().then(deliver);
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
