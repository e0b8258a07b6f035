import { Registry } from '@spillway/graph';
import { Store } from '@spillway/journal';
import { clockOf, type Clock, type Logger, type SteadyClock } from '@spillway/base';
import type { Pipeline, RuntimeOptions } from 'spillway';
import { Client } from '@spillway/runtime';
import { Link } from '../../libs/testing/src/engine/link.ts';
import { memoryEngine } from '../../libs/testing/src/engine/memory-engine.ts';
import { leaseMs, type World } from './world.ts';

/** The production runtime, on a clock and a connection that can be stopped. */
export class Process {
  state: 'starting' | 'serving' | 'draining' | 'stranded' | 'dead' = 'starting';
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
    this.died = new Promise((resolve) => (this.announceDeath = resolve));
    this.link = new Link(id, server, (callback) => this.enter(callback));
    const storeClock = world.dates.followedBy(this.link);
    const ownClock = clockOf(this.steadyClock(), () => storeClock.date());
    const ownEngine = { ...memoryEngine(server, this.link, leaseMs), clock: storeClock };
    const [engine, clock] = [sabotage.engine?.(ownEngine) ?? ownEngine, sabotage.clock?.(ownClock) ?? ownClock];
    const log: Logger['info'] = (fields, message) => {
      trace.add(id, `logs: ${message}`);
      if (message.includes('were not in its queue')) world.witness.requeued(String(fields.batch));
      if (/were not (in its queue|woken)/.test(message)) world.delays.rescued(String(fields.batch));
    };
    const logger = { debug: log, info: log, warn: log, error: log };
    let count = 0;
    this.store = new Store({
      engine,
      clock,
      logger,
      uniqueId: () => `${id}x${(count++).toString(36)}`.padStart(14, '0'),
      // Its runs are short, so most processes make checkpoints far more often than a real one does.
      recordsPerCheckpoint: dice.pick([1, 2, 5, undefined]),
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
      await this.world.dates.keepChecking(this.link, this.store.engine.clock);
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

  /** It runs on, but will never be in touch again, so it is replaced, and its callers turn elsewhere. */
  strand(): void {
    this.state = 'stranded';
    this.announceDeath();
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
    if (this.state !== 'starting' && this.state !== 'serving') return;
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

  /** It counts from an origin of its own, so a time that is taken for a date, or for another process's, is far off. */
  private steadyClock(): SteadyClock {
    const { calendar } = this.world.timeline;
    const origin = calendar.now() - this.world.dice.between(1, 1e9);
    return {
      now: () => calendar.now() - origin,
      soon: (callback) => calendar.soon(() => this.enter(callback)),
      at: (time, callback) => {
        // One that came due in a freeze can still be cancelled before its turn.
        let isWanted = true;
        const cancel = calendar.at(time + origin, () => this.enter(() => isWanted && callback()));
        return () => ((isWanted = false), cancel());
      },
    };
  }
}
