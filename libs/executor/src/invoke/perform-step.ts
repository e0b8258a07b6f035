import { rulesOf } from '@spillway/actors';
import { show, type AnyFunction } from '@spillway/graph';
import { andThen, PipelineError, type Eventually } from '@spillway/base';
import type { Report } from '@spillway/history';
import {
  checkRows,
  copy,
  hasTables,
  nothing,
  resultFrom,
  rowsOf,
  valueOf,
  type Rows,
  type Value,
} from '@spillway/values';
import { CachedCalls, takeCached, unfit } from '../cache/cached-calls.ts';
import type { ResultCache } from '../cache/result-cache.ts';
import { CallContext } from './call-context.ts';
import {
  argumentMaker,
  checked,
  handlerOf,
  invoke,
  invokeThen,
  Thrown,
  Withdrawn,
  type ArgumentMaker,
  type Invocation,
} from './invoke.ts';
import type { Job } from './job.ts';
import { guardOf, invokeProtected } from '../protection/protected-call.ts';
import { faultFor } from './rehearse.ts';
import { SourceOutput } from './source-output.ts';

const handedBack: Report = { type: 'lost', crashed: false };

/** A job that makes one call, and is told how that ended. */
type StepJob = Job & { finish(last: Report): void };

/** Makes the one call of a step, a source, a reduce or a partition. Gives a promise only if that may reject. */
export function performStep(job: StepJob): Eventually<void> {
  const { task, node } = job;
  if (node.options.cache && job.tools.cache) return reuseOrCall(job, job.tools.cache).then(job.finish.bind(job));
  // The rows of a reduce need not fit in memory.
  const input = rulesOf(node.kind).handlerStyle === 'fold' ? undefined : task.input.load();
  const handler = handlerOf(job);
  const argument = argumentMaker(job);
  if (handler instanceof Promise || input instanceof Promise || argument instanceof Promise)
    return Promise.all([handler, input, argument]).then((loaded) =>
      job.reason ? job.finish(handedBack) : callOnce(job, ...loaded),
    );
  return callOnce(job, handler, input, argument);
}

function callOnce(job: StepJob, handler: AnyFunction, given: unknown, argument: ArgumentMaker): Eventually<void> {
  const style = rulesOf(job.node.kind).handlerStyle;
  const context = new CallContext(job, job.task.attempt, undefined, given);
  const how =
    style === 'stream' ? streaming(job, given) : style === 'fold' ? reducing(job) : new PlainCall(job, given, argument);
  if (guardOf(job)) return andThen(invokeProtected(job, handler, context, how), finishWith.bind(job));
  void invokeThen(job, handler, context, how, finishWith.bind(job));
}

/** A result goes to the cache before it is committed, so that a crash cannot come between the two. */
async function reuseOrCall(job: Job, cache: ResultCache): Promise<Report> {
  const { input, others, attempt } = job.task;
  const [given, whole, argument] = await Promise.all([input.load(), others?.load(), argumentMaker(job)]);
  const cached = new CachedCalls(job, cache, whole, 1, () => given);
  const plain = new PlainCall(job, given, argument);
  for await (const { results } of cached.find(faultFor(job, attempt) ? [] : [0])) {
    const value = results.length > 0 ? await takeCached(() => plain.take(results[0])) : unfit;
    if (value !== unfit) return { type: 'returned', value, cacheHits: 1 };
  }
  const handler = job.reason ? undefined : await handlerOf(job);
  if (!handler || job.reason) return handedBack;
  const how = cached.adding(plain, [0], (result) => [result]);
  const context = new CallContext(job, attempt, undefined, given);
  const outcome = await (guardOf(job) ? invokeProtected : invoke)(job, handler, context, how);
  if (outcome instanceof Thrown) return reportOf(outcome);
  await cached.stored();
  return { type: 'returned', value: outcome, cacheHits: 0 };
}

function finishWith(this: StepJob, outcome: Value | Thrown): void {
  this.finish(reportOf(outcome));
}

function reportOf(outcome: Value | Thrown): Report {
  if (!(outcome instanceof Thrown)) return { type: 'returned', value: outcome };
  return outcome instanceof Withdrawn ? handedBack : { type: 'failed', failure: outcome.failure };
}

function taking(job: Job, given: unknown, result: unknown): Eventually<Value> {
  if (rulesOf(job.node.kind).units && result !== null && !Array.isArray(result)) {
    const message = `The handler returned ${show(result)}. A partition's handler must return an array of rows.`;
    throw new PipelineError(message, { kind: 'schema', code: 'WRONG_TYPE' });
  }
  const { options } = job.node;
  const { input } = job.task;
  if (!options.declared && !hasTables(input)) return andThen(checked(job, result), valueOf);
  if (options.declared) checkRows(options.declared, result);
  return andThen(checked(job, result), (own) => resultFrom(input, own, options, given));
}

class PlainCall implements Invocation<Value> {
  constructor(
    private readonly job: Job,
    private readonly given: unknown,
    private readonly argument: ArgumentMaker,
  ) {}

  call(handler: AnyFunction, context: CallContext): unknown {
    return handler(this.argument(this.given), context);
  }

  take(result: unknown): Eventually<Value> {
    return taking(this.job, this.given, result);
  }
}

function reducing(job: Job): Invocation<Value> {
  const carry = job.task.carry ?? { total: undefined, rows: 0, isLast: true };
  return {
    async call(add, context) {
      let total = carry.rows > 0 ? carry.total : copy(job.node.initial, 'initial');
      let place = carry.rows;
      for await (const batch of (rowsOf(job.task.input) as Rows).batches()) {
        context.signal.throwIfAborted();
        for (const row of batch) {
          CallContext.moveTo(context, place++, row);
          total = add(total, copy(row), context);
          if (typeof (total as PromiseLike<unknown> | undefined)?.then !== 'function') continue;
          total = await total;
          context.signal.throwIfAborted();
        }
      }
      if (!carry.isLast) Object.assign(carry, { total, rows: place });
      return total;
    },
    take: (result) => (carry.isLast ? andThen(checked(job, result), valueOf) : nothing),
  };
}

function streaming(job: Job, input: unknown): Invocation<Value> {
  return {
    async call(handler, context) {
      const rows = await handler(copy(input), context);
      if (typeof rows !== 'object' || rows === null || !(Symbol.asyncIterator in rows || Symbol.iterator in rows)) {
        throw new PipelineError(`The handler returned ${show(rows)}. A source must yield rows.`, {
          kind: 'schema',
          code: 'WRONG_TYPE',
        });
      }
      await new SourceOutput(job, context.signal).reportAll(rows as Iterable<unknown>);
    },
    take: () => nothing,
  };
}
