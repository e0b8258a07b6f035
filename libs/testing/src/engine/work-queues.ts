import type { Cancel, SteadyClock } from '@spillway/base';
import type { Link } from './link.ts';
import type { Weather } from './weather.ts';

export interface Message {
  readonly id: string;
  readonly queue: string;
  readonly bytes: Uint8Array;
  state: 'new' | 'leased' | 'delayed' | 'due';
  /** Every delivery so far: an old one can keep the lease alive, as on NATS. */
  readonly holds: Hold[];
  cancelTimer?: Cancel;
}

/** One delivery, from when its process has it. */
export interface Hold {
  readonly link: Link;
  settledAt: number;
}

export interface Puller {
  readonly link: Link;
  readonly queue: string;
  readonly leaseMs: number;
  take(message: Message): void;
}

/** What the queues need of their server. */
interface QueueServer {
  readonly clock: SteadyClock;
  readonly weather: Weather;
  readonly isStoreDown: boolean;
  observe(process: string, event: string): void;
}

/** The server's side of the queues. A word about a message counts whoever says it, however stale. */
export class WorkQueues {
  readonly messages = new Set<Message>();
  /** Each is good for one message. */
  readonly pulls = new Set<Puller>();
  /** Hears of a process whose lease another's ack has deleted. */
  onStaleAck: (holder: string) => void = () => undefined;
  /** Hears of each message that is added or deleted, with a way to undo that. */
  onChange: (undo: () => void) => void = () => undefined;
  private lastId = 0;

  constructor(private readonly server: QueueServer) {}

  add(queue: string, bytes: Uint8Array): string {
    const id = `m${++this.lastId}`;
    const message: Message = { id, queue, bytes, state: 'new', holds: [] };
    this.messages.add(message);
    this.onChange(() => this.messages.delete(message));
    this.dispatch();
    return id;
  }

  ack(message: Message): void {
    message.cancelTimer?.();
    if (!this.messages.delete(message)) return;
    this.onChange(() => this.messages.add(Object.assign(message, { state: 'due' })));
    for (const { link, settledAt } of message.holds) if (settledAt === Infinity) this.onStaleAck(link.name);
  }

  release(message: Message, delayMs: number): void {
    const { clock } = this.server;
    if (!this.messages.has(message)) return;
    message.cancelTimer?.();
    message.state = delayMs > 0 ? 'delayed' : 'due';
    if (delayMs > 0) message.cancelTimer = clock.at(clock.now() + delayMs, () => this.release(message, 0));
    else this.dispatch();
  }

  dispatch(): void {
    const { server } = this;
    if (server.isStoreDown) return;
    for (const message of this.messages) {
      if (message.state !== 'new' && message.state !== 'due') continue;
      const pullers = [...this.pulls].filter(({ queue, link }) => queue === message.queue && link.isAttached);
      if (pullers.length === 0) continue;
      const puller = server.weather.pick(pullers);
      this.pulls.delete(puller);
      message.state = 'leased';
      this.expireAt(message, server.clock.now() + puller.leaseMs, puller.leaseMs);
      server.observe(puller.link.name, `is sent ${message.id}`);
      puller.take(message);
      if (server.weather.repeats()) this.expireAt(message, server.clock.now() + 1, 0);
    }
  }

  private expireAt(message: Message, time: number, leaseMs: number): void {
    const { clock } = this.server;
    message.cancelTimer?.();
    message.cancelTimer = clock.at(time, () => {
      const now = clock.now();
      const renewedAt = Math.max(...message.holds.map(({ link, settledAt }) => Math.min(link.heardAt, settledAt, now)));
      if (renewedAt + leaseMs > now) this.expireAt(message, renewedAt + leaseMs, leaseMs);
      else this.release(message, 0);
    });
  }
}
