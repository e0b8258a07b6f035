import { addTo } from '@spillway/base';
import { decodeMessage, encodeMessage, isEngineError, type Subscription } from '@spillway/engine';
import type { StopTask } from '@spillway/history';
import { Bundles } from './bundles.ts';
import { receiverSubject, senderSubject } from './job-messages.ts';
import type { Offer, OfferReply, Offers, PeerMessage } from './job-messages.ts';
import { PeerWatch, receiving, type Wire } from './peer-watch.ts';
import { SentJob, type Outgoing, type SentJobHost } from './sent-job.ts';
import { Takers } from './takers.ts';

const acceptWithinMs = 2000;
const offersPerMessage = 16;

/** Has other processes do jobs: offers each once, passes on its reports, and notices when its worker is lost. */
export class JobSender implements SentJobHost {
  isClosed = false;
  private readonly sent = new Map<number, SentJob>();
  private lastJob = 0;
  private readonly offers: Bundles<Offer, OfferReply>;
  private readonly takers: Takers;
  private readonly watch: PeerWatch;
  private readonly subscription: Subscription;

  constructor(private readonly wire: Wire) {
    this.takers = new Takers(wire.clock);
    this.offers = new Bundles(wire.engine.bus, {
      mostItems: offersPerMessage,
      answerWithinMs: acceptWithinMs,
      spread: (subject) => this.takers.spread(subject),
      defer: queueMicrotask,
      message: (offers) => this.messageWith(offers),
    });
    this.watch = new PeerWatch(wire, {
      shared: () => this.byWorker(),
      ask: (peer, jobs) => [receiverSubject(peer), { type: 'stillHeld', from: wire.id, jobs }],
      movable: (peer, jobs) => this.movable(peer, jobs),
      lose: (peer, job, isDead) => this.sent.get(job)?.handle({ type: 'job.lost', worker: isDead ? peer : undefined }),
    });
    const receive = receiving(wire.logger, (message, reply) => void this.receive(message as PeerMessage, reply));
    this.subscription = wire.engine.bus.subscribe(senderSubject(wire.id), receive);
  }

  /** `accepted` resolves with false if no worker took it, in which case nothing more is heard of it. */
  offer(outgoing: Outgoing): { accepted: Promise<boolean>; cancel: StopTask } {
    const job = new SentJob(++this.lastJob, outgoing, this);
    this.sent.set(job.id, job);
    return {
      accepted: this.place(job),
      cancel: (when) => job.handle({ type: when === 'afterItsCalls' ? 'job.recalled' : 'job.cancelled' }),
    };
  }

  close(): void {
    this.isClosed = true;
    this.watch.stop();
    this.subscription.stop();
    for (const job of this.sent.values()) job.handle({ type: 'sender.closed' });
  }

  forget(job: number): void {
    this.sent.delete(job);
  }

  watchWorkers(): void {
    this.watch.start();
  }

  recall(job: number, worker: string): void {
    this.tell(worker, { type: 'cancel', from: this.wire.id, job });
  }

  windDown(job: number, worker: string): void {
    this.tell(worker, { type: 'windDown', from: this.wire.id, job });
  }

  private tell(worker: string, message: PeerMessage): void {
    this.wire.engine.bus.publish(receiverSubject(worker), encodeMessage(message));
  }

  private async place(job: SentJob): Promise<boolean> {
    const { subject, payload } = job.outgoing;
    const reply = await this.offers.add(subject, { job: job.id, payload }).catch(() => undefined);
    if (reply) this.takers.heard(subject, reply.worker);
    const worker = reply?.taken.includes(job.id) ? reply.worker : undefined;
    job.handle({ type: worker ? 'offer.accepted' : 'offer.refused', worker });
    return worker !== undefined || job.hasReported();
  }

  private messageWith(offers: readonly Offer[]): Offers {
    const { id, clock } = this.wire;
    return { from: id, sentAt: clock.date(), senderTime: clock.now(), offers };
  }

  /** A job that no other worker would take loses nothing by waiting for its own, which may yet come back with the result. */
  private async movable(worker: string, jobs: number[]): Promise<number[]> {
    const bySubject = new Map<string, number[]>();
    for (const job of jobs) {
      const outgoing = this.sent.get(job)?.outgoing;
      if (outgoing?.isRepeatable) addTo(bySubject, outgoing.subject, job);
    }
    const ifTaken = async ([subject, own]: [string, number[]]): Promise<number[]> =>
      (await this.hasOtherTaker(subject, worker)) ? own : [];
    return (await Promise.all([...bySubject].map(ifTaken))).flat();
  }

  /** Finds out by offering nothing. A worker that listens but is slow to answer counts. */
  private hasOtherTaker(subject: string, worker: string): Promise<boolean> {
    return this.wire.engine.bus
      .request(subject, encodeMessage(this.messageWith([])), acceptWithinMs)
      .then((reply) => (decodeMessage(reply) as OfferReply).worker !== worker)
      .catch((error: unknown) => !isEngineError(error, 'noResponders'));
  }

  private async receive(message: PeerMessage, reply: (content: object) => void): Promise<void> {
    if ('jobs' in message) {
      reply({ forgotten: message.jobs.filter((job) => !this.sent.has(job)) });
      return;
    }
    if (message.type !== 'reports') return;
    const forgotten = message.reports.filter(({ job }) => !this.sent.has(job)).map(({ job }) => job);
    const hearing = message.reports
      .map((report) => this.sent.get(report.job)?.hear(report))
      .filter((heard) => heard !== undefined);
    if (hearing.length > 0) await Promise.all(hearing);
    reply({ forgotten });
  }

  private byWorker(): Map<string, number[]> {
    const shared = new Map<string, number[]>();
    for (const [job, { worker }] of this.sent) if (worker) addTo(shared, worker, job);
    return shared;
  }
}
