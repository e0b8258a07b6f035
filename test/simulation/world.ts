import { sleep, type Clock } from '@spillway/base';
import { isEngineError, type Engine } from '@spillway/engine';
import { Dates } from './dates.ts';
import { Delays } from './delays.ts';
import { Dice } from './dice.ts';
import { Disk } from './disk.ts';
import { Server } from '../../libs/testing/src/engine/server.ts';
import type { Weather } from '../../libs/testing/src/engine/weather.ts';
import type { FaultKind } from './faults.ts';
import type { PipelineName } from './pipelines.ts';
import { Timeline } from './timeline.ts';
import { Trace } from './trace.ts';
import { Witness } from './witness.ts';

/** Shorter than in production, in the same proportion, so that a seed covers several leases in little polling. */
export const leaseMs = 2000;
export const answerMs = 500;

/** Changes what each process is given, to plant a bug. */
export interface Sabotage {
  engine?(engine: Engine): Engine;
  clock?(clock: Clock): Clock;
  /** The store acknowledges writes before they are on its disk. */
  readonly skipsSync?: boolean;
  /** For a bug that shows only when these meet, so that a few seeds find it. */
  readonly focus?: {
    readonly fault: FaultKind;
    readonly pipeline: PipelineName;
    readonly delayMs?: number; /** What the store's clock is set by. */
    readonly stepMs?: number;
  };
}

export function batchIn(name: string): string {
  return name.split(/[-/]/, 1)[0] as string;
}

/** What everything in one simulation shares. */
export class World {
  readonly timeline = new Timeline();
  readonly trace = new Trace(this.timeline);
  readonly witness = new Witness(this);
  readonly delays = new Delays(this);
  readonly dice: Dice;
  readonly server: Server;
  readonly disk: Disk;
  readonly dates: Dates;
  /** The batches whose journal or blobs have been damaged. Their runs may end in an error, but only one that says so. */
  readonly damaged = new Set<string>();
  readonly violations: string[] = [];
  /** The share of messages that meet each mishap, for now. A word is an ack or a release. */
  readonly rates = { lost: 0, late: 0, lateWord: 0, repeated: 0 };
  /** When the last message that was held up arrives. */
  lateUntil = 0;
  /** Set once a queue message or a wake has been damaged, or a power cut may have taken one that was delivered before its sync. */
  mayHaveLostMessages = false;

  constructor(
    seed: number,
    readonly sabotage: Sabotage,
  ) {
    this.dice = new Dice(seed);
    const maxRecordBytes = this.dice.pick([1500, 4000, 64_000]);
    const { timeline: clock, dice } = this;
    const { skipsSync = false } = sabotage;
    const syncMs = skipsSync ? 200 : dice.pick([0, 2, 10]);
    this.disk = new Disk({ clock, dice, syncMs, answersBeforeSync: skipsSync });
    this.dates = new Dates(this);
    this.server = new Server({ clock, weather: this.weather(), maxRecordBytes, answerMs, storage: this.disk });
    this.server.queues.onChange = (undo) => this.disk.wrote('queues', undo);
  }

  /** `name` is that of a run, or of a batch or its blobs. */
  isDamaged(name: string): boolean {
    return this.damaged.has(batchIn(name));
  }

  /** Throws `error` on, unless it names a batch that has been damaged. */
  expectDamage(error: unknown): undefined {
    if (!isEngineError(error, 'damaged') || ![...this.damaged].some((batch) => error.message.includes(batch)))
      throw error;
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
