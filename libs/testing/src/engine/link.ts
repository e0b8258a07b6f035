import type { Cancel, SteadyClock } from '@spillway/base';
import { engineError } from './errors.ts';
import type { Weather } from './weather.ts';

/** Runs a callback in a process: later if that is frozen, never if it is dead. */
export type Enter = (callback: () => void) => void;

/** `cut`: neither end knows yet. `reconnecting`: both do. */
type State = 'connected' | 'cut' | 'reconnecting' | 'ended';

type Way = 'up' | 'down';

/** What a link needs of the server at its other end. */
interface FarEnd {
  readonly clock: SteadyClock;
  readonly weather: Weather;
  readonly queues: { dispatch(): void };
}

/** One process's connection to the server. */
export class Link {
  state: State = 'connected';
  reconnectedAt = -Infinity;
  readonly reconnectListeners = new Set<() => void>();
  private deadWay: Way | undefined;
  private isFrozen = false;
  private noticedAt = 0;
  private stalledUntil = 0;
  private silentSince: number | undefined;
  private readonly lastArrival = { up: 0, down: 0 };
  private readonly pending = new Set<(error: Error) => void>();

  constructor(
    readonly name: string,
    private readonly server: FarEnd,
    private readonly enter: Enter,
  ) {}

  /** Whether the server has its subscriptions. */
  get isAttached(): boolean {
    return this.state === 'connected' || this.state === 'cut';
  }

  get isResponsive(): boolean {
    return this.silentSince === undefined;
  }

  /** When the server last heard it renew its leases. */
  get heardAt(): number {
    return this.silentSince ?? this.server.clock.now();
  }

  become(state: State): void {
    if (this.state === 'ended') return;
    const isBack = state === 'connected' && this.state !== 'connected';
    if (this.state === 'reconnecting') this.reconnectedAt = this.server.clock.now();
    this.state = state;
    this.deadWay = undefined;
    this.review();
    if (isBack) this.enter(() => this.reconnectListeners.forEach((listener) => listener()));
    if (!this.isAttached) for (const fail of [...this.pending]) this.after(0, () => fail(this.outage()));
    else this.server.queues.dispatch();
  }

  freeze(isFrozen: boolean): void {
    this.isFrozen = isFrozen;
    this.review();
  }

  /** Loses all that goes one way, until its state next changes. Its leases are renewed, and probes answered, for `unnoticedMs` more. */
  cutOneWay(way: Way, unnoticedMs: number): void {
    const { clock } = this.server;
    this.deadWay = way;
    this.noticedAt = clock.now() + unnoticedMs;
    clock.at(this.noticedAt, () => this.review());
  }

  /** Holds up all traffic, in order, as TCP does through a partition that the connection survives. */
  stall(ms: number): void {
    const { clock } = this.server;
    this.stalledUntil = Math.max(this.stalledUntil, clock.now() + ms);
    this.review();
    clock.at(this.stalledUntil, () => this.review());
  }

  send(arrive: () => void, isWordOnLease = false): void {
    if (this.state === 'connected') this.hop('up', arrive, isWordOnLease);
  }

  /** `missed` tells the simulation, not the process, that it did not arrive. */
  deliver(arrive: () => void, missed?: () => void): void {
    const land = (): void => (this.state === 'connected' ? this.enter(arrive) : missed?.());
    if (this.state !== 'connected' || !this.hop('down', land)) missed?.();
  }

  /** A round trip. Giving up on it does not stop the request, which may still be served. */
  call<T>(timeoutMs: number, serve: (answer: (result: T | Error) => void) => void): Promise<T> {
    if (!this.isAttached) return Promise.reject(this.outage());
    return new Promise((resolve, reject) => {
      const settle = (result: T | Error): void => {
        if (!this.pending.delete(settle)) return;
        cancel();
        if (result instanceof Error) reject(result);
        else resolve(result);
      };
      const cancel = this.after(timeoutMs, () => settle(engineError('unavailable', 'No answer came in time.')));
      this.pending.add(settle);
      this.send(() => serve((result) => this.deliver(() => settle(result))));
    });
  }

  /** A timer in the process that takes no notice of the time of day. */
  after(ms: number, callback: () => void): Cancel {
    const { clock } = this.server;
    return clock.at(clock.now() + ms, () => this.enter(callback));
  }

  private hop(way: Way, arrive: () => void, isWordOnLease = false): boolean {
    const { clock, weather } = this.server;
    if (way === this.deadWay) return false;
    const mishapMs = weather.mishapMs(isWordOnLease);
    if (mishapMs === Infinity) return false;
    const latencyMs = weather.latencyMs();
    const now = clock.now();
    const at = Math.max(now + latencyMs, this.lastArrival[way], this.stalledUntil);
    if (at + mishapMs > now) clock.at(at + mishapMs, arrive);
    else clock.soon(arrive);
    this.lastArrival[way] = at;
    return true;
  }

  private review(): void {
    const now = this.server.clock.now();
    const isCutOff = this.state !== 'connected' || (this.deadWay !== undefined && now >= this.noticedAt);
    const isSilent = isCutOff || this.isFrozen || this.stalledUntil > now;
    this.silentSince = isSilent ? (this.silentSince ?? now) : undefined;
  }

  private outage(): Error {
    return this.state === 'ended'
      ? engineError('closed', 'The engine is closed.')
      : engineError('unavailable', 'The server cannot be reached.');
  }
}
