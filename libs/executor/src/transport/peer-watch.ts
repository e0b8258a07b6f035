import type { Cancel, Clock, Eventually, Logger } from '@spillway/base';
import { decodeMessage, encodeMessage, isEngineError, type Engine, type Receiver } from '@spillway/engine';
import type { PeerMessage, PeerReply } from './job-messages.ts';

const askEveryMs = 200;
const answerWithinMs = 1000;
/** A peer that has no connection may only be reconnecting. Its jobs wait this long for it, unless another can take over. */
const reconnectWithinMs = 5000;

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
  /** Those of the jobs with a disconnected peer that another process can take over at once. */
  movable(peer: string, jobs: number[]): Eventually<number[]>;
  /** `isDead` if the peer is gone or frozen, rather than having merely forgotten the job. */
  lose(peer: string, job: number, isDead: boolean): void;
}

interface Doubt {
  /** When it first failed to answer. */
  readonly since: number;
  /** Set while the server has no connection to it. */
  goneSince?: number | undefined;
}

/** While there are jobs between this process and others, finds out when one of those has died or dropped a job. */
export class PeerWatch {
  private cancel: Cancel | undefined;
  private readonly asking = new Set<string>();
  private readonly doubts = new Map<string, Doubt>();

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
    const { engine } = this.wire;
    const [subject, question] = this.watched.ask(peer, jobs);
    this.asking.add(peer);
    try {
      const { forgotten } = decodeMessage(
        await engine.bus.request(subject, encodeMessage(question), answerWithinMs),
      ) as PeerReply;
      this.doubts.delete(peer);
      for (const job of forgotten) this.watched.lose(peer, job, false);
    } catch (error) {
      for (const job of await this.lostJobs(peer, jobs, isEngineError(error, 'noResponders')))
        this.watched.lose(peer, job, true);
    } finally {
      this.asking.delete(peer);
    }
  }

  /** Which jobs to give up, now that the peer has not answered. */
  private async lostJobs(peer: string, jobs: number[], isUnsubscribed: boolean): Promise<number[]> {
    const { engine, clock, leaseMs } = this.wire;
    // A peer whose handler blocks its thread is alive. If the probe fails, it is this process that is cut off.
    const liveness = await engine.presence.probe(peer).catch(() => 'alive');
    if (liveness === 'alive') {
      this.doubts.delete(peer);
      return [];
    }
    const now = clock.now();
    const doubt = this.doubts.get(peer) ?? { since: now };
    this.doubts.set(peer, doubt);
    const { goneSince } = doubt;
    // A process that is no worker is never `alive`, so its subscription must be gone too.
    doubt.goneSince = liveness === 'gone' && isUnsubscribed ? (goneSince ?? now) : undefined;
    if (now - doubt.since >= leaseMs) return jobs;
    // Not the first time, since a connection that is reset comes back at once.
    if (goneSince === undefined || doubt.goneSince === undefined) return [];
    return now - goneSince >= reconnectWithinMs ? jobs : this.watched.movable(peer, jobs);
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
