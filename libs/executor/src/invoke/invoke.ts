import { validate, type AnyFunction } from '@spillway/graph';
import { andThen, type Eventually, type Failure } from '@spillway/base';
import { makeFailure, recordFailure, type FailurePlace } from '@spillway/failures';
import { copy } from '@spillway/values';
import { CallContext } from './call-context.ts';
import type { Job } from './job.ts';
import { faultFor, rehearse } from './rehearse.ts';
import { whenSettled } from './stranded-calls.ts';

/** Tells a call that failed from any result. */
export class Thrown {
  constructor(readonly failure: Failure) {}
}

/** A call that is handed back to its supervisor, to be made again on the same attempt. Its failure is not reported. */
export class Withdrawn extends Thrown {}

export interface Invocation<T> {
  /** Calls the handler. */
  call(handler: AnyFunction, context: CallContext): unknown;
  /** Checks and copies what it returned. */
  take(result: unknown): Eventually<T>;
}

/** What an isolated handler's proxy resolves with. `result` gives what the handler returned, or else a `Thrown`. */
export interface StartedCall {
  readonly result: Promise<unknown>;
}

export function placeOf({ task, node, tools }: Job, attempt: number): FailurePlace {
  const place = { path: task.path, attempt, worker: tools.worker, at: tools.clock.date() };
  const { origin } = node.options;
  return origin === undefined ? place : { ...place, origin };
}

/** A copy of a handler's result, or what `keep` makes of it, once it has met the node's `output` schema. */
export function checked(job: Job, result: unknown, keep = copyResult): Eventually<unknown> {
  const { output } = job.node.options;
  if (!output) return keep(result);
  return validate(output, result, 'The result', 'invalidData').then(keep.bind(null, result));
}

function copyResult(result: unknown): unknown {
  return copy(result, 'result');
}

/** One call, under the task's timeout. It never throws or rejects, and a handler that does not wait costs no promise. */
export function invoke<T>(
  job: Job,
  handler: AnyFunction,
  context: CallContext,
  how: Invocation<T>,
): Eventually<T | Thrown> {
  return invokeThen(job, handler, context, how, same);
}

const same = <T>(outcome: T): T => outcome;

/** As `invoke`, and gives the outcome to `next`, which costs one promise less than waiting for it. */
export function invokeThen<T, R>(
  job: Job,
  handler: AnyFunction,
  context: CallContext,
  how: Invocation<T>,
  next: (outcome: T | Thrown) => R,
): Eventually<R> {
  const isInThread = job.node.options.isolate && !faultFor(job, context.attempt)?.fail;
  return (isInThread ? invokeInThread : invokeNow)(job, handler, context, how, next);
}

/** Waiting for a thread, and for it to load the module, does not count against the timeout. */
function invokeInThread<T, R>(
  job: Job,
  handler: AnyFunction,
  context: CallContext,
  how: Invocation<T>,
  next: (outcome: T | Thrown) => R,
): Eventually<R> {
  return new Promise<StartedCall>((resolve) => resolve(how.call(handler, context) as Promise<StartedCall>)).then(
    ({ result }) => {
      const take = (given: unknown): Eventually<T | Thrown> => (given instanceof Thrown ? given : how.take(given));
      return invokeNow<T | Thrown, R>(job, handler, context, { call: () => result, take }, next);
    },
    (error: unknown) => andThen(settle<T>(job, context, Infinity, undefined, error), next),
  );
}

/** It has no closure, since one would cost an allocation at every call. */
function invokeNow<T, R>(
  job: Job,
  handler: AnyFunction,
  context: CallContext,
  how: Invocation<T>,
  next: (outcome: T | Thrown) => R,
): Eventually<R> {
  const { timeoutMs } = job.task;
  const endsAt = timeoutMs > 0 ? job.tools.clock.now() + timeoutMs : Infinity;
  CallContext.limit(context, endsAt);
  let result: unknown;
  let isPending: boolean;
  try {
    const fault = faultFor(job, context.attempt);
    result = fault ? rehearse(job, context, fault, how.call.bind(how, handler, context)) : how.call(handler, context);
    isPending = typeof (result as PromiseLike<unknown> | undefined)?.then === 'function';
  } catch (error) {
    return andThen(settle<T>(job, context, endsAt, undefined, error), next);
  }
  if (isPending) return awaitResult(job, context, endsAt, how, result, next);
  return andThen(settle(job, context, endsAt, how, result), next);
}

function awaitResult<T, R>(
  job: Job,
  context: CallContext,
  endsAt: number,
  how: Invocation<T>,
  result: unknown,
  next: (outcome: T | Thrown) => R,
): Eventually<R> {
  if (endsAt === Infinity)
    return whenSettled(
      result,
      (value) => andThen(settle(job, context, Infinity, how, value), next),
      (error) => andThen(settle<T>(job, context, Infinity, undefined, error), next),
    );
  const settled = Promise.resolve(result).then(
    (value) => settle(job, context, endsAt, how, value),
    (error: unknown) => settle<T>(job, context, endsAt, undefined, error),
  );
  return orTimeout(settled, job, context, endsAt).then(next);
}

function orTimeout<T>(settled: Promise<T>, job: Job, context: CallContext, endsAt: number): Promise<T | Thrown> {
  return new Promise((resolve) => {
    const cancel = job.tools.clock.at(endsAt, () => resolve(timedOut(job, context)));
    const disarm = { abort: cancel };
    job.watch(disarm);
    void settled.then((outcome) => {
      cancel();
      job.unwatch(disarm);
      resolve(outcome);
    });
  });
}

/** Without `how`, `given` is what the handler threw. */
function settle<T>(
  job: Job,
  context: CallContext,
  endsAt: number,
  how: Invocation<T> | undefined,
  given: unknown,
): Eventually<T | Thrown> {
  // A handler that blocks the thread keeps the timer from firing, but is late all the same.
  if (endsAt < Infinity && job.tools.clock.now() > endsAt) return timedOut(job, context);
  CallContext.end(context);
  if (!how) return thrown(job, context, given);
  try {
    const taken = how.take(given);
    return taken instanceof Promise ? taken.catch(thrown.bind(null, job, context)) : taken;
  } catch (error) {
    return thrown(job, context, error);
  }
}

function thrown(job: Job, context: CallContext, error: unknown): Thrown {
  return new Thrown(recordFailure(error, placeOf(job, context.attempt)));
}

function timedOut(job: Job, context: CallContext): Thrown {
  const message = `The handler did not finish within its timeout of ${job.task.timeoutMs} ms.`;
  CallContext.end(context, new DOMException(message, 'TimeoutError'));
  const failure = makeFailure(
    { kind: 'timeout', code: 'ATTEMPT_TIMEOUT', message, imposed: true },
    placeOf(job, context.attempt),
  );
  return new Thrown({ ...failure, classes: ['TimeoutError', ...failure.classes] });
}

/** A class that cannot be opened fails each call with that error, under the node's policy. */
export function handlerOf(job: Job): Eventually<AnyFunction> {
  const found = job.tools.functionOf(job);
  if (!(found instanceof Promise)) return found;
  return found.catch((error: unknown) => () => {
    throw error;
  });
}

export type ArgumentMaker = (own: unknown) => unknown;

/** The handler's argument: `own` alone, or in its place among the inputs that go whole. */
export function argumentMaker(job: Job): Eventually<ArgumentMaker> {
  const { by } = job.node.options;
  if (by === undefined || !job.task.others) return copy;
  return andThen(job.task.others.load(), (others) => (own: unknown) => copy({ ...(others as object), [by]: own }));
}
