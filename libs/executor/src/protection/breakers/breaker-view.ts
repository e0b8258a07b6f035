import type { Breaker } from '@spillway/graph';
import { blankBreaker, claimed, isSameProbe, observed } from './breaker-book.ts';
import type { BreakerBook, Observation, Probe } from './breaker-book.ts';
import type { Versioned } from '../register.ts';
import { SharedKey, type Dependencies } from '../shared.ts';

/** A probe that has not ended by then is taken to hang, and another may start. */
const longestProbeMs = 30_000;

/**
 * A breaker as one worker knows it: what is stored, and on top of that what the worker has seen since.
 * Without the store it goes on alone, so that an outage of the store neither stops calls nor lets a flood through.
 */
export class BreakerView {
  book = blankBreaker;
  /** When the store last answered, or failed to. */
  syncedAt: number | undefined;
  private stored: Versioned<BreakerBook> = { version: -1, value: blankBreaker };
  private unsent: Observation[] = [];
  private sending: Observation[] = [];
  private ownProbe: Probe | undefined;
  private queue: Promise<unknown> = Promise.resolve();
  private isSyncDue = false;
  private readonly shared: SharedKey<BreakerBook, Versioned<BreakerBook>>;

  constructor(
    private readonly dependencies: Dependencies,
    private readonly breaker: Breaker,
    private readonly changed: () => void,
  ) {
    this.shared = new SharedKey(dependencies, { kind: 'breaker', key: breaker.key }, blankBreaker, (news) => {
      // The answer to a write that is under way may be this very news, which must not count twice.
      if (this.sending.length > 0) this.sync();
      else if (news.version > this.stored.version) this.adopt(news);
    });
  }

  observe(call: Observation): void {
    if (call.probe && call.probe === this.ownProbe) this.ownProbe = undefined;
    const book = observed(this.book, call, this.breaker);
    if (book === this.book) return;
    this.book = book;
    // A success wipes out the failures before it, so a service that fails now and then costs few writes.
    if (book.streak === 0 && !call.probe)
      this.unsent = this.unsent.filter((each) => each.openings < book.openings || each.probe);
    this.unsent.push(call);
    this.sync();
    this.changed();
  }

  /** Stores what it has seen, and learns what others have. */
  sync(): void {
    if (this.isSyncDue) return;
    this.isSyncDue = true;
    this.queue = this.queue.then(() => {
      this.isSyncDue = false;
      return this.write((book) => book);
    });
  }

  /** Resolves with the cluster's one probe, if this worker has won it. */
  async claimProbe(): Promise<Probe | undefined> {
    const { id: worker, clock } = this.dependencies.wire;
    const earlier = this.book.probe;
    if (earlier && (await this.isUnderWay(earlier))) {
      this.sync();
      return undefined;
    }
    const probe = { worker, startedAt: clock.date() };
    await (this.queue = this.queue.then(() => this.write((book) => claimed(book, probe, earlier, this.breaker))));
    return isSameProbe(this.book.probe, probe) ? (this.ownProbe = probe) : undefined;
  }

  async close(): Promise<void> {
    this.shared.close();
    await this.queue;
  }

  private async isUnderWay(probe: Probe): Promise<boolean> {
    const { id, engine, clock } = this.dependencies.wire;
    if (Math.abs(clock.date() - probe.startedAt) > Math.max(longestProbeMs, this.breaker.resetMs)) return false;
    if (probe.worker === id) return isSameProbe(probe, this.ownProbe);
    return (await engine.presence.probe(probe.worker).catch(() => 'silent')) === 'alive';
  }

  private async write(change: (book: BreakerBook) => BreakerBook): Promise<void> {
    const calls = (this.sending = this.unsent.splice(0));
    const before = this.stored;
    let read: BreakerBook | undefined;
    let latest: Versioned<BreakerBook>;
    try {
      latest = await this.shared.register.update((stored) => change(this.after((read = stored), calls)));
      if (latest.value !== read) this.shared.tell({ version: latest.version, value: latest.value });
    } catch (error) {
      this.shared.warn(error, 'this worker goes by its own calls');
      latest = { ...this.stored, value: change(this.after(this.stored.value, calls)) };
    }
    this.sending = [];
    this.syncedAt = this.dependencies.wire.clock.now();
    // Only news that came meanwhile can be newer. Any other higher version is one that the store has lost.
    this.adopt(this.stored !== before && this.stored.version > latest.version ? this.stored : latest);
  }

  private adopt(stored: Versioned<BreakerBook>): void {
    this.stored = stored;
    this.book = this.after(stored.value, this.unsent);
    this.changed();
  }

  private after(book: BreakerBook, calls: readonly Observation[]): BreakerBook {
    return calls.reduce((before, call) => observed(before, call, this.breaker), book);
  }
}
