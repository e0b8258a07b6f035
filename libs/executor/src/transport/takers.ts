import type { Clock } from '@spillway/base';

const rememberMs = 10_000;
/** The bus picks a worker at random for each message, so it takes a few for each worker to reach most of them. */
const messagesPerWorker = 3;

/** Knows which workers have lately answered offers, so that bundling does not leave some idle while one takes all. */
export class Takers {
  private readonly bySubject = new Map<string, { readonly since: number; readonly workers: Set<string> }>();

  constructor(private readonly clock: Clock) {}

  heard(subject: string, worker: string): void {
    const known = this.workersOf(subject);
    if (known) known.add(worker);
    else this.bySubject.set(subject, { since: this.clock.now(), workers: new Set([worker]) });
  }

  /** Over how many messages to spread the offers that are made together. With no knowledge, each goes alone. */
  spread(subject: string): number {
    return (this.workersOf(subject)?.size ?? Infinity) * messagesPerWorker;
  }

  private workersOf(subject: string): Set<string> | undefined {
    const known = this.bySubject.get(subject);
    return known && this.clock.now() - known.since < rememberMs ? known.workers : undefined;
  }
}
