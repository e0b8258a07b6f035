import type { Breaker } from '@spillway/graph';
import type { Cancel } from '@spillway/base';
import { probeDueInMs, type CallEnd, type Pass, type Probe } from './breaker-book.ts';
import { BreakerView } from './breaker-view.ts';
import { Alarm, firstAfter, type Dependencies } from '../shared.ts';
import { answerAll, enlist, firstOf, type Waiter } from '../waiter.ts';

/** While it is in use it reads the store this often, in case news was lost. */
const syncEveryMs = 1000;
/** How long a failure waits for the next one, which may show that it was part of an outage. */
const doubtMs = 500;
const defaultGiveUpAfterMs = 300_000;

/** A pass, its place in the order of this worker's calls, and when it was given. */
export type Admission = Pass & { readonly number: number; readonly givenAt: number };

/** One worker's side of a circuit breaker: it says which calls go, wait or fail, and finds one to be the probe. */
export class CircuitBreaker {
  private readonly view: BreakerView;
  private readonly alarm: Alarm;
  private readonly patient = new Set<Waiter>();
  private readonly urgent = new Set<Waiter>();
  /** Calls that it has let through, and that wait for something else. */
  private readonly passed = new Set<Waiter>();
  /** Calls that failed while it was closed, each with the number of the last call that had begun by then. */
  private readonly doubted = new Map<Waiter, number>();
  private readonly probes = new WeakMap<Waiter, Probe>();
  private admissions = 0;
  private isClaiming = false;
  private claimAt = 0;
  private isClosed = false;

  constructor(
    private readonly dependencies: Dependencies,
    readonly breaker: Breaker,
  ) {
    this.view = new BreakerView(dependencies, breaker, () => this.serve());
    this.alarm = new Alarm(dependencies.wire.clock, () => this.serve());
  }

  get waiting(): number {
    return this.patient.size;
  }

  get isOpen(): boolean {
    return this.view.book.state !== 'closed';
  }

  /** Whether its probes have failed for so long that the fault may lie with their inputs. */
  get mayGiveUp(): boolean {
    return this.view.book.probedMs >= (this.breaker.giveUpAfterMs ?? defaultGiveUpAfterMs);
  }

  get waitingFor(): string {
    return `the breaker '${this.breaker.key}' to close`;
  }

  /** Whether calls may go without asking further. A worker's first call waits to hear from the store. */
  letsThrough(): boolean {
    const { syncedAt } = this.view;
    this.keepFresh(this.dependencies.wire.clock.now());
    return syncedAt !== undefined && !this.isOpen;
  }

  /** The waiter is granted the probe, is refused if it is urgent, or is told to reconsider once calls may go. */
  hold(waiter: Waiter): Cancel {
    const leave = enlist(waiter.isUrgent ? this.urgent : this.patient, waiter);
    queueMicrotask(() => this.serve());
    return () => {
      leave();
      if (this.patient.size === 0) this.alarm.set(Infinity);
    };
  }

  /** Tells the waiter to reconsider if it opens. */
  watch(waiter: Waiter): Cancel {
    return enlist(this.passed, waiter);
  }

  /** Tells a call that has failed to reconsider if it opens; and refuses it once a later call succeeds, or none fails. */
  doubt(waiter: Waiter): Cancel {
    const { clock } = this.dependencies.wire;
    let cancel: Cancel;
    const waitBeyond = (streak: number): void => {
      cancel = clock.at(clock.now() + doubtMs, () => {
        // Under a low limit, the call that will tell may still be waiting for its turn.
        if (this.view.book.streak <= streak && this.passed.size === 0) waiter.answer('refused');
        else waitBeyond(Math.max(streak, this.view.book.streak));
      });
    };
    waitBeyond(this.view.book.streak);
    this.doubted.set(waiter, this.admissions);
    return () => {
      cancel();
      this.doubted.delete(waiter);
    };
  }

  /** For a call that begins now. It must be followed by `ended`. */
  admit(waiter: Waiter): Admission {
    const probe = this.probes.get(waiter);
    this.probes.delete(waiter);
    return {
      openings: this.view.book.openings,
      probe,
      number: ++this.admissions,
      givenAt: this.dependencies.wire.clock.now(),
    };
  }

  ended({ openings, probe, number, givenAt }: Admission, end: CallEnd): void {
    const { clock } = this.dependencies.wire;
    this.view.observe({ openings, probe, end, at: clock.date(), tookMs: clock.now() - givenAt });
    if (end !== 'succeeded') return;
    for (const [waiter, lastBegun] of this.doubted) {
      if (lastBegun >= number) break;
      waiter.answer('refused');
    }
  }

  /** Whether it has been open at any time since the call began. */
  hasOpenedSince({ openings }: Pass): boolean {
    return this.isOpen || this.view.book.openings > openings;
  }

  close(): Promise<void> {
    this.isClosed = true;
    this.alarm.set(Infinity);
    return this.view.close();
  }

  private keepFresh(now: number): void {
    if (now >= (this.view.syncedAt ?? -Infinity) + syncEveryMs) this.view.sync();
  }

  private serve(): void {
    const { view, patient, urgent } = this;
    if (this.isClosed || view.syncedAt === undefined) return;
    this.dependencies.changed();
    if (!this.isOpen) return answerAll([...urgent, ...patient], 'reconsider');
    answerAll([...this.passed, ...this.doubted.keys()], 'reconsider');
    const { clock } = this.dependencies.wire;
    const now = clock.now();
    const dueAt = Math.max(now + probeDueInMs(view.book, clock.date(), this.breaker), this.claimAt);
    if (now >= dueAt && !this.isClaiming && patient.size + urgent.size > 0) void this.findProbe();
    // Work that can wait makes the better probe. With none, one urgent call stays for it.
    answerAll([...urgent].slice(this.isClaiming && patient.size === 0 ? 1 : 0), 'refused');
    if (patient.size === 0) return;
    this.keepFresh(now);
    this.alarm.set(firstAfter(now, [dueAt, view.syncedAt + syncEveryMs]));
  }

  private async findProbe(): Promise<void> {
    this.isClaiming = true;
    const probe = await this.view.claimProbe();
    const { clock } = this.dependencies.wire;
    const waiter = firstOf(this.patient) ?? firstOf(this.urgent);
    this.isClaiming = false;
    this.claimAt = probe ? 0 : clock.now() + Math.min(syncEveryMs, Math.max(100, this.breaker.resetMs));
    if (probe && waiter) {
      this.probes.set(waiter, probe);
      waiter.answer('granted');
    } else if (probe) this.view.observe({ openings: this.view.book.openings, probe, end: 'lost', at: clock.date() });
    this.serve();
  }
}
