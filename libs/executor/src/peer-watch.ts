import { decodeMessage, encodeMessage, isEngineError } from '@spillway/protocol';
import type { Cancel, Clock, Engine, Logger, Receiver } from '@spillway/protocol';
import type { PeerMessage, PeerReply } from './job-messages.ts';

const askEveryMs = 200;
const answerWithinMs = 1000;

export interface Wire {
  /** This process's name on the bus. */
  readonly id: string;
  readonly engine: Engine;
  readonly clock: Clock;
  readonly logger: Logger;
  /** How long a peer may be silent before it is given up. */
  readonly leaseMs: number;
}

export interface Watched {
  /** The jobs shared with each peer. */
  shared(): Map<string, number[]>;
  ask(peer: string, jobs: number[]): [subject: string, question: PeerMessage];
  /** `isDead` if the peer is gone or frozen, rather than having merely forgotten the job. */
  lose(peer: string, job: number, isDead: boolean): void;
}

/** While there are jobs between this process and others, finds out when one of those has died or dropped a job. */
export class PeerWatch {
  private cancel: Cancel | undefined;
  private readonly asking = new Set<string>();
  private readonly doubts = new Map<string, { since: number; absences: number }>();

  constructor(
    private readonly wire: Wire,
    private readonly watched: Watched,
  ) {}

  start(): void {
    this.cancel ??= this.wire.clock.at(this.wire.clock.now() + askEveryMs, () => {
      this.cancel = undefined;
      const shared = this.watched.shared();
      for (const peer of this.doubts.keys()) if (!shared.has(peer)) this.doubts.delete(peer);
      for (const [peer, jobs] of shared) if (!this.asking.has(peer)) void this.check(peer, jobs);
      if (shared.size > 0) this.start();
    });
  }

  stop(): void {
    this.cancel?.();
    this.cancel = undefined;
  }

  private async check(peer: string, jobs: number[]): Promise<void> {
    const { engine, clock, leaseMs } = this.wire;
    const [subject, question] = this.watched.ask(peer, jobs);
    this.asking.add(peer);
    try {
      const { forgotten } = decodeMessage(
        await engine.bus.request(subject, encodeMessage(question), answerWithinMs),
      ) as PeerReply;
      this.doubts.delete(peer);
      for (const job of forgotten) this.watched.lose(peer, job, false);
    } catch (error) {
      const isAbsent = isEngineError(error, 'noResponders');
      // A peer whose handler blocks its thread cannot answer here, but is alive.
      const isBusy = !isAbsent && (await engine.presence.probe(peer).catch(() => 'alive')) === 'alive';
      const doubt = this.doubts.get(peer) ?? { since: clock.now(), absences: 0 };
      doubt.absences = isAbsent ? doubt.absences + 1 : 0;
      if (isBusy) this.doubts.delete(peer);
      else this.doubts.set(peer, doubt);
      // Twice, since one that is reconnecting is absent for a moment.
      if (isBusy || (doubt.absences < 2 && clock.now() - doubt.since < leaseMs)) return;
      for (const job of jobs) this.watched.lose(peer, job, true);
    } finally {
      this.asking.delete(peer);
    }
  }
}

/** A receiver of decoded messages. One that cannot be decoded is reported, and its sender tries elsewhere. */
export function receiving(
  logger: Logger,
  receive: (message: unknown, reply: (content: object) => void) => void,
): Receiver {
  return (bytes, reply) => {
    try {
      receive(decodeMessage(bytes), (content) => reply(encodeMessage(content)));
    } catch (error) {
      logger.error({ err: error }, `A message from another process was set aside. ${(error as Error).message}`);
    }
  };
}
