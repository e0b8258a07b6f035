import type { SteadyClock } from '@spillway/base';
import type { Receiver } from '@spillway/engine';
import type { Link } from './link.ts';
import { Storage } from './storage.ts';
import type { Weather } from './weather.ts';
import { WorkQueues } from './work-queues.ts';

export interface Subscriber {
  readonly link: Link;
  readonly group: string | undefined;
  readonly receive: Receiver;
}

export interface ServerOptions {
  readonly clock: SteadyClock;
  readonly weather: Weather;
  readonly maxRecordBytes: number;
  readonly maxBytes?: number;
  /** In place of one in memory, of `maxBytes` and `pageSize`. */
  readonly storage?: Storage;
  /** The records in one answer. By default few, so that a long read can fail halfway. */
  readonly pageSize?: number;
  /** How long a process waits for the store. */
  readonly answerMs: number;
}

/** What the engines of one cluster share. */
export class Server {
  /** Hears of each write and each word about a lease, as it takes effect. */
  observe: (process: string, event: string, bytes?: Uint8Array) => void = () => undefined;
  readonly clock: SteadyClock;
  readonly weather: Weather;
  readonly storage: Storage;
  readonly queues: WorkQueues = new WorkQueues(this);
  readonly subscribers = new Map<string, Set<Subscriber>>();
  readonly workers = new Map<string, { link: Link; bytes: Uint8Array }>();
  private downUntil = 0;

  constructor(readonly options: ServerOptions) {
    this.clock = options.clock;
    this.weather = options.weather;
    this.storage = options.storage ?? new Storage(options.maxBytes ?? Infinity, options.pageSize ?? 8);
  }

  get isStoreDown(): boolean {
    return this.clock.now() < this.downUntil;
  }

  /** As in a leader election. The bus goes on, and the new leader may deliver again what is being renewed. */
  stopStore(ms: number): void {
    this.downUntil = Math.max(this.downUntil, this.clock.now() + ms);
    this.clock.at(this.downUntil, () => {
      for (const message of this.queues.messages)
        if (message.state === 'leased' && this.weather.pick([true, false])) this.queues.release(message, 0);
      this.queues.dispatch();
    });
  }

  /** While the store is down, a request is dropped, served with no answer, or served once the store is back. */
  reachStore(serve: (isAnswered: boolean) => void): void {
    if (!this.isStoreDown) return serve(true);
    const fate = this.weather.pick(['dropped', 'dropped', 'unanswered', 'held']);
    if (fate === 'unanswered') serve(false);
    if (fate === 'held') this.clock.at(this.downUntil + this.weather.pick([0, 5, 200]), () => serve(true));
  }

  /** Those outside any group, and one of each group. */
  audienceOf(subject: string): Subscriber[] {
    const all = [...(this.subscribers.get(subject) ?? [])].filter(({ link }) => link.isAttached);
    return [...new Set(all.map(({ group }) => group))].flatMap((group) => {
      const members = all.filter((subscriber) => subscriber.group === group);
      return group === undefined ? members : [this.weather.pick(members)];
    });
  }
}
