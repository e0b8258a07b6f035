export type Cancel = () => void;

/** Time, in epoch milliseconds. Everything above the engines reads it from here, so that tests can advance it. */
export interface Clock {
  now(): number;
  /** Calls back once, not before `time` and never inside this call. Any length works. Housekeeping sets `keepAlive: false`. */
  at(time: number, callback: () => void, options?: { readonly keepAlive: boolean }): Cancel;
  /** Calls back after pending I/O has had its turn. */
  soon(callback: () => void): void;
}

const longestTimeout = 2 ** 31 - 1;

export const systemClock: Clock = {
  now: () => Date.now(),
  at(time, callback, options) {
    const arm = (): NodeJS.Timeout => {
      const timeout = setTimeout(check, Math.max(0, Math.min(time - Date.now(), longestTimeout)));
      return options?.keepAlive === false ? timeout.unref() : timeout;
    };
    const check = (): void => {
      if (Date.now() >= time) callback();
      else timer = arm();
    };
    let timer = arm();
    return () => clearTimeout(timer);
  },
  soon: (callback) => void setImmediate(callback),
};

export function sleep(clock: Clock, ms: number): Promise<void> {
  return new Promise((resolve) => clock.at(clock.now() + ms, resolve));
}
