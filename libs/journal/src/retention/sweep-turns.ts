import { clockErrorMs, type Cancel } from '@spillway/base';
import { decodeReplaceable, encodeMessage, isEngineError } from '@spillway/engine';
import type { Store } from '../store.ts';

const log = 'sweeper';
const turnsPerLog = 100;

interface Turn {
  readonly turn: number;
  readonly at: number;
  readonly until: number;
}

/** Lets one worker sweep at a time, by a lease in a log. A second would only repeat its removals, and slow them down. */
export class SweepTurns {
  constructor(
    private readonly store: Store,
    private readonly periodMs: number,
  ) {}

  /** Resolves with the turn's number; with undefined if another worker has the turn. */
  async take(): Promise<number | undefined> {
    const { engine, clock, logger } = this.store;
    const last = await engine.logs.last(log);
    const stored = last && decodeReplaceable(last.bytes, 'The record of whose turn it is to sweep', logger);
    const { at = 0, until = 0, turn = 0 } = (stored ?? {}) as Partial<Turn>;
    // A turn that was taken in the future is from before the clock was set back.
    if (until > clock.date() && at < clock.date() + clockErrorMs) return undefined;
    const isLong = (turn + 1) % turnsPerLog === 0;
    if (isLong) await engine.logs.remove(log);
    try {
      await this.extend(turn + 1, this.periodMs, isLong ? 0 : (last?.sequence ?? 0));
    } catch (error) {
      if (isEngineError(error, 'conflict')) return undefined;
      // Only a sweep makes room, so in a full store every worker may have a turn.
      if (!isEngineError(error, 'full')) throw error;
    }
    return turn + 1;
  }

  /** Keeps the turn until it is cancelled. */
  renew(turn: number): Cancel {
    const { clock } = this.store;
    const later = (): Cancel => clock.at(clock.now() + this.periodMs / 2, again, { keepAlive: false });
    const again = (): void => {
      this.extend(turn, this.periodMs).catch(() => undefined);
      cancel = later();
    };
    let cancel = later();
    return () => cancel();
  }

  async extend(turn: number, forMs: number, expected?: number): Promise<void> {
    const { engine, clock } = this.store;
    const at = clock.date();
    await engine.logs.append(log, encodeMessage({ turn, at, until: at + forMs } satisfies Turn), expected);
  }
}
