import { copy } from '@spillway/values';
import * as v from 'valibot';
import type { Rule } from './option-rules.ts';

/** Reuses a node's results across runs, workers and restarts, row by row. */
export interface CacheOptions {
  /** Any plain data that says how results are made, such as the model and the prompt. Only results of the same version are reused. */
  readonly version: string | number | bigint | boolean | object | null;
  /** A result is reused for this long after it was made. By default, until the store needs the room. */
  readonly ttlMs?: number | undefined;
}

function isPlainData(value: unknown): boolean {
  try {
    return copy(value) !== undefined;
  } catch {
    return false;
  }
}

export const cacheRule: Rule = [
  v.strictObject({ version: v.custom(isPlainData), ttlMs: v.optional(v.pipe(v.number(), v.gtValue(0))) }),
  '{ version }: plain data that changes when the results should, such as { model, prompt }, with no function or class instance in it; it may also have ttlMs, above 0',
];

/** For a kind of node that cannot be cached. `reason` follows "since". */
export function noCache(reason: string): Rule {
  return [v.never(), `nothing, since ${reason}`];
}
