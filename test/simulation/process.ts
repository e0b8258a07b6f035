import { Registry } from '@spillway/graph';
import { Store } from '@spillway/journal';
import { clockOf, type Clock, type Logger } from '@spillway/protocol';
import type { Pipeline, RuntimeOptions } from 'spillway';
import { Client } from '@spillway/runtime';
import { Link } from '../../libs/testing/src/engine/link.ts';
import { memoryEngine } from '../../libs/testing/src/engine/memory-engine.ts';
import { leaseMs, type World } from './world.ts';

/** The production runtime, on a clock and a connection that can be stopped. */
export class Process {
  state: 'starting' | 'serving' | 'draining' | 'dead' = 'starting';
  readonly link: Link;
  readonly store: Store;
  readonly runtime: Client;
  readonly died: Promise<void>;
  private announceDeath!: () => void;
  /** While it is frozen: what it will find when it wakes. */
  private backlog: (() => void)[] | undefined;

  constructor(
    private readonly world: World,
    readonly id: string,
    pipelinesOn: (clock: Clock, id: string) => Pipeline[],
    options: RuntimeOptions,
  ) {
    const { server, sabotage, trace, dice } = world;
    const ownClock = this.clock();
    this.died = new Promise((resolve) => (this.announceDeath = resolve));
    this.link = new Link(id, server, (callback) => this.enter(callback));
    const ownEngine = memoryEngine(server, this.link, leaseMs);
    const [engine, clock] = [sabotage.engine?.(ownEngine) ?? ownEngine, sabotage.clock?.(ownClock) ?? ownClock];
    const log: Logger['info'] = (_fields, message) => trace.add(id, `logs: ${message}`);
    const logger = { debug: log, info: log, warn: log, error: log };
    let count = 0;
    this.store = new Store({
      engine,
      clock,
      logger,
      uniqueId: () => `${id}x${(count++).toString(36)}`.padStart(14, '0'),
    });
    this.runtime = new Client({
      wire: { id, engine, clock, logger, leaseMs },
      store: this.store,
      registry: new Registry(pipelinesOn(ownClock, id)),
      random: dice.next,
      options,
    });
  }

  /** If the store cannot be reached, it exits, as `openRuntime` would have it. */
  async start(): Promise<void> {
    try {
      await this.runtime.start();
      if (this.state === 'starting') this.state = 'serving';
    } catch (error) {
      this.world.trace.add(this.id, `cannot start: ${String(error)}`);
      this.drain();
    }
  }

  enter(callback: () => void): void {
    if (this.state === 'dead') return;
    if (this.backlog) this.backlog.push(callback);
    else callback();
  }

  /** The server notices after `noticeMs`. */
  kill(noticeMs: number): void {
    const { timeline } = this.world;
    this.state = 'dead';
    this.link.become('cut');
    timeline.at(timeline.now() + noticeMs, () => this.link.become('ended'));
    this.announceDeath();
  }

  drain(): void {
    if (this.state === 'draining' || this.state === 'dead') return;
    this.state = 'draining';
    const close = async (): Promise<void> => {
      await this.runtime.close();
      this.world.trace.add(this.id, 'exits');
      this.kill(0);
    };
    this.enter(() => void close());
  }

  freeze(ms: number): void {
    const { timeline } = this.world;
    if (this.backlog) return;
    const backlog: (() => void)[] = (this.backlog = []);
    this.link.freeze(true);
    const catchUp = (): void => {
      const callback = backlog.shift();
      if (!callback) return void (this.backlog = undefined);
      timeline.soon(catchUp);
      if (this.state !== 'dead') callback();
    };
    timeline.at(timeline.now() + ms, () => (this.link.freeze(false), catchUp()));
  }

  private clock(): Clock {
    const { calendar } = this.world.timeline;
    const steady = {
      now: calendar.now,
      soon: (callback) => calendar.soon(() => this.enter(callback)),
      at: (time, callback) => {
        // One that came due in a freeze can still be cancelled before its turn.
        let isWanted = true;
        const cancel = calendar.at(time, () => this.enter(() => isWanted && callback()));
        return () => ((isWanted = false), cancel());
      },
    };
    return clockOf(steady, calendar.now);
  }
}
