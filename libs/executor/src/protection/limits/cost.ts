import { show, type RateLimit } from '@spillway/graph';
import type { Failure } from '@spillway/base';
import { makeFailure, recordError } from '@spillway/failures';
import type { CallContext } from '../../invoke/call-context.ts';
import { placeOf, Thrown, type Invocation } from '../../invoke/invoke.ts';
import type { Job } from '../../invoke/job.ts';
import type { Costs } from './turns.ts';

type Fault = Pick<Failure, 'kind' | 'code' | 'message' | 'cause'>;

/** What the call weighs under each limit, or why it cannot be made. Undefined if no limit has a `cost`. Never throws. */
export function costsOf(
  job: Job,
  limits: readonly RateLimit[],
  how: Pick<Invocation<unknown>, 'call'>,
  context: CallContext,
): Costs | Thrown | undefined {
  if (!limits.some((limit) => limit.cost !== undefined)) return undefined;
  const costs: number[] = [];
  for (const limit of limits) {
    const cost = weigh(job, limit, () => inputOf(job, how, context));
    if (typeof cost !== 'number')
      return new Thrown({ ...makeFailure(cost, placeOf(job, context.attempt)), retryable: false });
    costs.push(cost);
  }
  return costs;
}

/** A copy of what the handler will get. The stand-in for the handler never answers, so nothing else of the call is done. */
function inputOf(job: Job, how: Pick<Invocation<unknown>, 'call'>, context: CallContext): unknown {
  let input: unknown;
  const standIn = (given: unknown): Promise<never> => {
    input = given;
    return new Promise(() => undefined);
  };
  how.call(standIn, context);
  // A union's handler turns its branches into the list that `merge` gets.
  return job.node.kind === 'union' ? Object.values(input as object) : input;
}

function weigh(job: Job, limit: RateLimit, input: () => unknown): number | Fault {
  if (!limit.cost) return 1;
  const { key, perSecond, perMinute } = limit;
  const bad = (what: string): Fault => ({
    kind: 'logic',
    code: 'BAD_COST',
    message: `The cost of the rate limit '${key}' ${what}, so the call was not made. Have it return a number, 0 or more.`,
  });
  let weight: unknown;
  try {
    weight = limit.cost(input());
  } catch (error) {
    const cause = recordError(error, job.tools.clock.date());
    return { ...bad(`threw "${cause.message}"`), cause };
  }
  if (weight instanceof Promise) {
    weight.catch(() => undefined);
    return bad('returned a promise');
  }
  if (typeof weight !== 'number' || !(weight >= 0)) return bad(`returned ${show(weight)}`);
  if (weight <= (perSecond ?? perMinute)) return weight;
  const whole = perSecond === undefined ? `${perMinute} a minute` : `${perSecond} a second`;
  const message =
    `The call costs ${weight}, and the rate limit '${key}' allows ${whole} in all, so it could never be made. ` +
    'Make its input or its batch smaller, or raise the limit.';
  return { kind: 'invalidData', code: 'COST_OVER_LIMIT', message };
}
