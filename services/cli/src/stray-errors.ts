import { catchStrayErrors, StrayLog } from '@spillway/executor';
import type { Logger } from '@spillway/base';
import { stackOf } from '@spillway/failures';
import { exitBecauseOf, exitOnUncaught } from './uncaught.ts';

const thisInstall = new URL('.', import.meta.url).href;
const mistake = /^(?:Type|Range|Reference)Error\b/;
const builtInFrame = /[ (]node:|\((?:<anonymous>|index \d+)\)$/;

/**
 * From now on, an error that nothing catches is logged and the process goes on. A bug of Spillway's own still ends it:
 * its state can no longer be trusted, and its runs are safe in the store.
 */
export function logStrayErrors(logger: Logger): void {
  const log = new StrayLog(logger);
  process.off('uncaughtException', exitOnUncaught).on('exit', () => log.flush());
  catchStrayErrors((thrown) => {
    if (isOwnBug(thrown)) exitBecauseOf(thrown, 'Spillway stops, because of a bug of its own');
    log.add(thrown);
  });
}

/** A programming error with only Spillway's code on its stack. A connector's error that a handler did not await is none. */
function isOwnBug(thrown: unknown): boolean {
  const stack = stackOf(thrown);
  const frames = stack.split('\n').filter((line) => line.startsWith('    at ') && !builtInFrame.test(line));
  return mistake.test(stack) && frames.length > 0 && frames.every((frame) => frame.includes(thisInstall));
}
