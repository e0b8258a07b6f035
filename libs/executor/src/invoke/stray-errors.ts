import type { Logger } from '@spillway/base';
import { recordError, stackOf } from '@spillway/failures';
import { checkForStrandedCalls, keepPendingCalls } from './stranded-calls.ts';

const windowMs = 60_000;
const stacksPerWindow = 10;

/**
 * Gives `handle` whatever is thrown or rejected with nobody to catch it, which then no longer ends the process or the
 * thread. Only for those that Spillway has started: a host program's are its own.
 */
export function catchStrayErrors(handle: (thrown: unknown) => void): void {
  keepPendingCalls();
  const caught = (thrown: unknown): void => {
    handle(thrown);
    checkForStrandedCalls();
  };
  process.on('uncaughtException', caught).on('unhandledRejection', caught);
  // With no listener, Node prints a warning for every rejection that is awaited late.
  process.on('rejectionHandled', () => {});
}

/** Logs stray errors: in each minute, one from each of the first ten places that throw. The rest are counted. */
export class StrayLog {
  private readonly places = new Set<string>();
  private heldBack = 0;
  private timer: NodeJS.Timeout | undefined;

  constructor(private readonly logger: Logger) {}

  add(thrown: unknown): void {
    this.timer ??= setTimeout(() => this.flush(), windowMs).unref();
    const isLogged = this.places.size < stacksPerWindow && this.logIfNew(thrown);
    if (!isLogged) this.heldBack++;
  }

  /** Says how many were held back, and starts a new minute. */
  flush(): void {
    if (this.heldBack > 0) this.logger.error({ stray: true }, `More errors that nothing caught: ${this.heldBack}.`);
    this.heldBack = 0;
    this.places.clear();
    clearTimeout(this.timer);
    this.timer = undefined;
  }

  private logIfNew(thrown: unknown): boolean {
    const { message, code, stack = message } = recordError(thrown, 0);
    // Messages often differ by row, so an error is known by its code and its top frames.
    const place = `${code}${/(?:\n {4}at .*){1,3}/.exec(stack)?.[0] ?? stack}`;
    if (this.places.has(place)) return false;
    this.places.add(place);
    this.logger.error(
      { stray: true, code, stack: stackOf(thrown) },
      `Nothing caught this error, and work goes on: ${message}`,
    );
    return true;
  }
}
