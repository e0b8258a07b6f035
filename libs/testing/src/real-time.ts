import timers from 'node:timers';

// Taken now, so that they stay real under a test runner's fake timers.
export const { setImmediate, setTimeout, clearTimeout } = timers;
const { hrtime } = process;

export function realNow(): number {
  return Number(hrtime.bigint()) / 1e6;
}
