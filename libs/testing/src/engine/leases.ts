import type { Consumer, Consumption, Lease } from '@spillway/engine';
import type { Link } from './link.ts';
import type { Server } from './server.ts';
import type { Hold, Message, Puller } from './work-queues.ts';

/** A pull whose message never came is made again after this. */
const pullAgainMs = 500;

/** One process's side of the queues. */
export class Leases {
  private readonly held = new Set<Lease>();
  private readonly consumptions = new Set<Consumption>();

  constructor(
    private readonly server: Server,
    private readonly link: Link,
    private readonly leaseMs: number,
  ) {}

  consume(queue: string, consumer: Consumer): Consumption {
    const { server, link, leaseMs } = this;
    let state: 'idle' | 'pulling' | 'stopped' = 'idle';
    const resume = (): void => {
      if (state !== 'idle' || !consumer.hasRoom()) return;
      state = 'pulling';
      server.queues.pulls.add(puller);
      server.queues.dispatch();
    };
    const pullAgain = (): void => {
      if (state === 'pulling') state = 'idle';
      resume();
    };
    const receive = (message: Message): void => {
      const lease = this.hold(message);
      if (state === 'stopped') return lease.release(0);
      consumer.receive(lease);
      pullAgain();
    };
    const take = (message: Message): void =>
      link.deliver(
        () => receive(message),
        () => link.after(pullAgainMs, pullAgain),
      );
    const puller: Puller = { link, queue, leaseMs, take };
    const stop = (): Promise<void> => {
      state = 'stopped';
      server.queues.pulls.delete(puller);
      return Promise.resolve();
    };
    const consumption = { resume, stop };
    this.consumptions.add(consumption);
    resume();
    return consumption;
  }

  close(): void {
    for (const consumption of this.consumptions) void consumption.stop();
    for (const lease of this.held) lease.release(0);
  }

  private hold(message: Message): Lease {
    const { server, link } = this;
    const hold: Hold = { link, settledAt: Infinity };
    const settle = (word: string, act?: () => void): void => {
      if (!this.held.delete(lease)) return;
      hold.settledAt = server.clock.now();
      if (!act) return server.observe(link.name, `${word} ${message.id}`);
      const arrive = (): void =>
        server.reachStore(() => {
          server.observe(link.name, `${word} ${message.id}`);
          act();
        });
      link.send(arrive, true);
      if (server.weather.repeats()) link.send(arrive, true);
    };
    const lease: Lease = {
      id: message.id,
      bytes: Buffer.from(message.bytes),
      ack: () => settle('acks', () => server.queues.ack(message)),
      release: (delayMs) => settle('releases', () => server.queues.release(message, delayMs)),
      forget: () => settle('forgets'),
    };
    message.holds.push(hold);
    this.held.add(lease);
    return lease;
  }
}
