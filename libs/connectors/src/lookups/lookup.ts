import { PipelineError } from '@spillway/base';

export type LookupKey = string | number | bigint | boolean | Date;

/** The part of a handler's context that connectors use. */
export interface LookupContext {
  readonly signal?: AbortSignal;
}

/** A key as text. Refuses objects, which would all be "[object Object]" and match the same row. */
export function keyText(key: unknown): string {
  if (typeof key === 'string' && key.isWellFormed()) return key;
  if (typeof key === 'number' || typeof key === 'bigint' || typeof key === 'boolean') return String(key);
  if (key instanceof Date && !Number.isNaN(key.getTime())) return key.toISOString();
  throw new PipelineError('A key must be well-formed text, a number, a boolean or a date. Join on such a column.', {
    kind: 'invalidData',
    code: 'INVALID_KEY',
  });
}
