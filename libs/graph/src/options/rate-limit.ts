import * as v from 'valibot';
import { rule, type Rule } from './option-rules.ts';

/** The most that any second, or any minute, may have: calls of the handler, or the sum of their costs. */
export type Rate =
  | { readonly perSecond: number; readonly perMinute?: undefined }
  | { readonly perMinute: number; readonly perSecond?: undefined };

/** Shared by every worker, run, retry and replay with the same key. `I` is what the node's handler gets. */
export type RateLimit<I = unknown> = Rate & {
  readonly key: string;
  /** A call's weight, such as its tokens: a number, 0 or more. Without it, each call counts as 1. */
  cost?(input: I): number;
  /** How long refusals with a `Retry-After` are waited out before they go to the node's policy. Default an hour, or two minutes online or in a timein. */
  readonly giveUpAfterMs?: number;
};

/** A call is made when every one of them allows it. */
export type RateLimits<I = unknown> = RateLimit<I> | readonly RateLimit<I>[];

/** A limit as plain data. */
export type LimitTerms = Rate & { readonly key: string; readonly hasCost?: true };

export function limitsIn({ rateLimit }: { readonly rateLimit?: RateLimits | undefined }): readonly RateLimit[] {
  return rateLimit ? [rateLimit].flat() : [];
}

export function rateOf({ perSecond, perMinute }: Rate): Rate {
  return perMinute === undefined ? { perSecond } : { perMinute };
}

export function termsOf(limit: RateLimit): LimitTerms {
  return { key: limit.key, ...rateOf(limit), ...(limit.cost && { hasCost: true }) };
}

const amount = v.optional(v.pipe(v.number(), v.finite(), v.gtValue(0)));

function limitsWith(cost: v.GenericSchema): v.GenericSchema {
  const limit = v.pipe(
    v.strictObject({
      key: rule.name[0],
      perSecond: amount,
      perMinute: amount,
      cost: v.optional(cost),
      giveUpAfterMs: v.optional(rule.time[0]),
    }),
    v.check(({ perSecond, perMinute }) => (perSecond === undefined) !== (perMinute === undefined)),
    v.check((given) => !given.cost || Number.isInteger(given.perSecond ?? given.perMinute)),
  );
  return v.union([v.array(limit), limit]);
}

const shapes = '{ key, perSecond } or { key, perMinute }, with a name and a number above 0, or to a list of them';

export const rateLimitRule: Rule = [
  limitsWith(rule.callback[0]),
  `${shapes}. A limit may also have giveUpAfterMs, of 0 or more, and, if its number is whole, a function as its cost`,
];

export const costlessLimitRule: Rule = [
  limitsWith(v.never()),
  `${shapes}. It can have no cost, since all the rows of a reduce count as one call`,
];
