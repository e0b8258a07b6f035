/**
 * A callback that throws may be the one that was to settle a handler's promise, and the call would then wait for ever.
 * Nothing says which call a stray error belongs to. But a pending promise that the garbage collector has taken can never
 * settle, so after a stray error exactly those calls are failed, and no slow call is mistaken for one.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import { measureMemory } from 'node:vm';
import { PipelineError } from '@spillway/base';

const firstCheckMs = 500;
/** A collection takes work, so checks get rarer for as long as there are suspects. */
const longestCheckMs = 30_000;
const sweepMs = 10_000;

let strayErrors = 0;

/** A link in a ring, which is cheaper to join and leave than a Set. */
class PendingCall {
  previous: PendingCall = this;
  next: PendingCall = this;
  private readonly earlierErrors = strayErrors;

  constructor(
    public promise: Promise<unknown> | undefined,
    readonly fail: (error: Error) => void,
  ) {}

  /** Whether there has been a stray error since it began. */
  get isSuspect(): boolean {
    return strayErrors > this.earlierErrors;
  }

  join(ring: PendingCall): void {
    this.previous = ring;
    this.next = ring.next;
    ring.next = ring.next.previous = this;
  }

  leave(): void {
    this.previous.next = this.next;
    this.next.previous = this.previous;
    this.previous = this.next = this;
  }
}

/** The newest calls, held strongly because a weak reference for each would be slow. Undefined where stray errors are not caught. */
let ring: PendingCall | undefined;
/** The calls that were pending at a stray error or a sweep. */
const older = new Map<PendingCall, WeakRef<Promise<unknown>>>();
let isChecking = false;

/** From now on, `whenSettled` notes the calls that are pending. */
export function keepPendingCalls(): void {
  ring = new PendingCall(undefined, () => {});
  setInterval(sweep, sweepMs).unref();
}

/** As `promise.then`, with callbacks that do not throw. `rejected` is also called if a stray error strands the promise. */
export function whenSettled<T>(
  result: unknown,
  fulfilled: (value: unknown) => T | PromiseLike<T>,
  rejected: (error: unknown) => T | PromiseLike<T>,
): Promise<T> {
  if (!ring) return Promise.resolve(result).then(fulfilled, rejected);
  // No closure here may name the promise, or it could not be collected.
  let resolve!: (outcome: T | PromiseLike<T>) => void;
  const outcome = new Promise<T>((given) => (resolve = given));
  const promise = Promise.resolve(result);
  const call = new PendingCall(promise, (error: unknown) => {
    forget(call);
    resolve(rejected(error));
  });
  call.join(ring);
  promise.then((value) => {
    forget(call);
    resolve(fulfilled(value));
  }, call.fail);
  return outcome;
}

/** Settles as `result` does, or rejects if a stray error strands it. */
export function unlessStranded(result: unknown): Promise<unknown> {
  return whenSettled(result, same, rejection);
}

const same = (value: unknown): unknown => value;
const rejection = (error: unknown): Promise<never> => Promise.reject(error as Error);

function forget(call: PendingCall): void {
  if (call.promise) call.leave();
  else older.delete(call);
}

function holdWeakly(): void {
  for (let call; (call = ring?.next)?.promise;) {
    older.set(call, new WeakRef(call.promise));
    call.promise = undefined;
    call.leave();
  }
}

/** A call that was given up may never settle, and must not be kept for ever. */
function sweep(): void {
  for (const [call, promise] of older) if (!call.isSuspect && !promise.deref()) older.delete(call);
  holdWeakly();
}

/** Makes every pending call a suspect, until it settles or is found to be stranded. */
export function checkForStrandedCalls(): void {
  strayErrors++;
  if (!isChecking) void checkSuspects();
}

async function checkSuspects(): Promise<void> {
  isChecking = true;
  for (let waitMs = firstCheckMs; hasSuspects(); waitMs = Math.min(waitMs * 2, longestCheckMs)) {
    await sleep(waitMs, undefined, { ref: false });
    if (hasSuspects()) await collectGarbage();
    for (const [call, promise] of older) if (call.isSuspect && !promise.deref()) call.fail(stranded());
  }
  isChecking = false;
}

function hasSuspects(): boolean {
  holdWeakly();
  return [...older.keys()].some((call) => call.isSuspect);
}

/**
 * Measuring memory is the one way to start a collection that runs in small steps. `gc()` and the inspector stop the
 * thread for the whole heap, for long enough to time out healthy calls.
 */
function collectGarbage(): Promise<unknown> {
  // Node would print that the function is experimental, among the lines of the log.
  const emitWarning = Object.getOwnPropertyDescriptor(process, 'emitWarning') as PropertyDescriptor;
  process.emitWarning = () => {};
  try {
    return measureMemory({ execution: 'eager' });
  } finally {
    Object.defineProperty(process, 'emitWarning', emitWarning);
  }
}

function stranded(): Error {
  return new PipelineError(
    "The handler's promise can never settle, after an error that nothing caught. That error is in the worker's log. " +
      "Catch it in the callback that throws it, or listen for 'error', and reject the promise.",
    { kind: 'logic', code: 'NEVER_SETTLED' },
  );
}
