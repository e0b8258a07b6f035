import { sleep, type Clock, type Engine } from '@spillway/protocol';
import { Dice } from './dice.ts';
import { Server } from '../../libs/testing/src/engine/server.ts';
import type { Weather } from '../../libs/testing/src/engine/weather.ts';
import { Timeline } from './timeline.ts';
import { Trace } from './trace.ts';
import { Witness } from './witness.ts';

/** Shorter than in production, in the same proportion, so that a seed covers several leases in little polling. */
export const leaseMs = 2000;
const answerMs = 500;

/** Changes what each process is given, to plant a bug. */
export interface Sabotage {
  engine?(engine: Engine): Engine;
  clock?(clock: Clock): Clock;
}

/** What everything in one simulation shares. */
export class World {
  readonly timeline = new Timeline();
  readonly trace = new Trace(this.timeline);
  readonly witness = new Witness(this);
  readonly dice: Dice;
  readonly server: Server;
  readonly violations: string[] = [];
  /** The share of messages that meet each mishap, for now. A word is an ack or a release. */
  readonly rates = { lost: 0, late: 0, lateWord: 0, repeated: 0 };
  /** When the last message that was held up arrives. */
  lateUntil = 0;

  constructor(
    seed: number,
    readonly sabotage: Sabotage,
  ) {
    this.dice = new Dice(seed);
    const maxRecordBytes = this.dice.pick([1500, 4000, 64_000]);
    this.server = new Server({ clock: this.timeline, weather: this.weather(), maxRecordBytes, answerMs });
  }

  require(isMet: unknown, violation: () => string): void {
    if (!isMet) this.violations.push(violation());
  }

  leap(ms: number): void {
    this.trace.add('calendar', `moves on ${ms} ms`);
    this.timeline.leap(ms);
  }

  sleep(ms: number): Promise<void> {
    return sleep(this.timeline, ms);
  }

  private weather(): Weather {
    const { dice, rates, timeline } = this;
    const slowestMs = dice.pick([1, 3, 15]);
    return {
      latencyMs: () => dice.between(0, slowestMs),
      mishapMs: (isWord) => {
        if (dice.chance(rates.lost)) return Infinity;
        if (!dice.chance(rates.late + (isWord ? rates.lateWord : 0))) return 0;
        const ms = isWord ? dice.between(10, 3 * leaseMs) : dice.scaled(10, 2 * leaseMs);
        this.lateUntil = Math.max(this.lateUntil, timeline.now() + slowestMs + ms);
        return ms;
      },
      repeats: () => dice.chance(rates.repeated),
      pick: (choices) => dice.pick(choices),
    };
  }
}
