import * as v from 'valibot';
import { rule, type Rule } from './option-rules.ts';

/** Shared by every worker, run, retry and replay with the same key. */
export interface RateLimit {
  readonly key: string;
  /** Calls of the handler: one for each row of a map, each batch, each partition. */
  readonly perSecond: number;
}

export const rateLimitRule: Rule = [
  v.strictObject({ key: rule.name[0], perSecond: v.pipe(v.number(), v.finite(), v.gtValue(0)) }),
  '{ key, perSecond }: a name, and a number above 0',
];
