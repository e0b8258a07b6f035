export type Cancel = () => void;

/** Measures durations, in milliseconds. Nobody can set it, and its times mean nothing to another process or to a user. */
export interface SteadyClock {
  now(): number;
  /** Calls back once, not before `time` and never inside this call. Any length works. Housekeeping sets `keepAlive: false`. */
  at(time: number, callback: () => void, options?: { readonly keepAlive: boolean }): Cancel;
  /** Calls back after pending I/O has had its turn. */
  soon(callback: () => void): void;
}

/**
 * Everything above the engines reads time from here, so that tests can advance it. A *time* is of the steady clock, and stays in
 * its process. What is stored or shown is a *date*: epoch milliseconds by the store's clock, which all processes share.
 */
export interface Clock extends SteadyClock {
  date(): number;
  dateOf(time: number): number;
  /**
   * The time of a date that was written down at the date `writtenAt`. If the store's clock has been set since, the date
   * is moved with it, so that a deadline or a wait keeps its length.
   */
  timeOf(date: number, writtenAt: number): number;
}

/** Dates that differ by less than this may only come from different readings of one clock. */
export const clockErrorMs = 250;

const longestTimeout = 2 ** 31 - 1;
const mostJumps = 16;

/** Counts from where `hrtime` does, so that all threads agree. `performance.now` is the cheaper to read. */
const origin = Number(process.hrtime.bigint()) / 1e6 - performance.now();
const now = (): number => Math.floor(origin + performance.now());

export const steadyClock: SteadyClock = {
  now,
  at(time, callback, options) {
    const arm = (): NodeJS.Timeout => {
      const timeout = setTimeout(check, Math.max(0, Math.min(time - now(), longestTimeout)));
      return options?.keepAlive === false ? timeout.unref() : timeout;
    };
    const check = (): void => {
      if (now() >= time) callback();
      else timer = arm();
    };
    let timer = arm();
    return () => clearTimeout(timer);
  },
  soon: (callback) => void setImmediate(callback),
};

/** The clock was set forward, to the date `to`. */
interface Jump {
  readonly to: number;
  readonly byMs: number;
}

/** What is left of the jumps once the clock has been set back to `date`. The latest are undone first. */
function afterSetBack(jumps: readonly Jump[], backMs: number, date: number): Jump[] {
  const left: Jump[] = [];
  for (const { to, byMs } of jumps.toReversed()) {
    if (byMs > backMs) left.unshift({ to: Math.min(to, date), byMs: byMs - backMs });
    backMs = Math.max(0, backMs - byMs);
  }
  return left;
}

/** A clock whose dates come from `readDate`, which may jump either way. */
export function clockOf(steady: SteadyClock, readDate: () => number): Clock {
  let lastDate = readDate();
  let offset = lastDate - steady.now();
  let jumps: Jump[] = [];

  const date = (): number => {
    const current = readDate();
    if (current === lastDate) return current;
    lastDate = current;
    const byMs = current - steady.now() - offset;
    // The two clocks tick at different moments, so a millisecond either way is no change.
    if (Math.abs(byMs) > 1) offset += byMs;
    if (byMs > clockErrorMs) jumps = [...jumps.slice(1 - mostJumps), { to: current, byMs }];
    else if (byMs < -clockErrorMs) jumps = afterSetBack(jumps, -byMs, current);
    return current;
  };

  return {
    now: () => steady.now(),
    at: (time, callback, options) => steady.at(time, callback, options),
    soon: (callback) => steady.soon(callback),
    date,
    dateOf: (time) => (date(), time + offset),
    timeOf(given, writtenAt) {
      const current = date();
      let jumpedMs = 0;
      for (const { to, byMs } of jumps) if (writtenAt < to) jumpedMs += byMs;
      // Nothing was written in the future: the clock has been set back since.
      const isAhead = writtenAt + jumpedMs > current + clockErrorMs;
      return given - offset + (isAhead ? current - writtenAt : jumpedMs);
    },
  };
}

/** With this machine's own dates. */
export const systemClock = clockOf(steadyClock, () => Date.now());

export function sleep(clock: SteadyClock, ms: number): Promise<void> {
  return new Promise((resolve) => clock.at(clock.now() + ms, resolve));
}
