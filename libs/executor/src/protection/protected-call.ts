import type { AnyFunction } from '@spillway/graph';
import { rangesOf, type Eventually } from '@spillway/base';
import type { RowWork, Task } from '@spillway/history';
import { valueOf } from '@spillway/values';
import { CallContext } from '../invoke/call-context.ts';
import { invoke, Thrown, type Invocation } from '../invoke/invoke.ts';
import type { Job } from '../invoke/job.ts';
import { resultOfHedge } from '../invoke/row-results.ts';
import type { Guard, Perform } from './guard.ts';

/** Only an executor's attempts have a guard. A job in a thread is guarded from outside. */
export function guardOf(job: Job & { readonly guard?: Guard | undefined }): Guard | undefined {
  return job.guard;
}

/** As `invoke`, under the node's breaker and rate limit. A call for one `row` of a chunk is also hedged from here. */
export function invokeProtected<T>(
  job: Job,
  handler: AnyFunction,
  first: CallContext,
  how: Invocation<T>,
  row?: { readonly place: number; readonly input: unknown },
): Eventually<T | Thrown> {
  const perform: Perform<T> = (context, whenSent) => {
    const call: Invocation<T>['call'] = (...given) => {
      const started = how.call(...given);
      if (started instanceof Promise) whenSent(started);
      return started;
    };
    const outcome = invoke(job, handler, context, job.node.options.isolate ? { call, take: how.take.bind(how) } : how);
    return row && job.task.protection?.hedgeAfterMs ? hedgeRow(job, context, row, outcome) : outcome;
  };
  const guard = guardOf(job);
  return guard ? guard.call(first, how, perform) : perform(first, () => undefined);
}

function hedgeRow<T>(
  job: Job,
  context: CallContext,
  { place, input }: { readonly place: number; readonly input: unknown },
  outcome: Eventually<T | Thrown>,
): Eventually<T | Thrown> {
  const { task, tools } = job;
  const alone = (): Task => {
    const rows = { ...(task.rows as RowWork), places: rangesOf([place]), attempts: undefined, lanes: 1 };
    return { ...task, attempt: context.attempt, input: valueOf([input]), rows };
  };
  const race = tools.hedges?.race(task, alone);
  if (!race || !(outcome instanceof Promise)) return outcome;
  return new Promise((resolve, reject) => {
    const onAbort = { abort: (): void => race.cancel() };
    race.onWin = (report) => {
      job.unwatch(onAbort);
      CallContext.end(context, new DOMException('Its hedge has given the result.', 'AbortError'));
      Promise.resolve(resultOfHedge(job, report.value)).then((output) => resolve(output as T), reject);
    };
    race.callBegan(tools.worker);
    job.watch(onAbort);
    void outcome.then((own) =>
      race.callEnded(!(own instanceof Thrown), () => {
        job.unwatch(onAbort);
        resolve(own);
      }),
    );
  });
}
