import { inspect } from 'node:util';
import { causeChain, classify } from './classify.ts';
import { encode } from './codec.ts';
import { copy, setField } from './copy.ts';
import type { ErrorRecord, Failure } from './failure.ts';

const maxText = 8192;
const maxFields = 32;
const maxCauses = 8;
const ownRecordKeys = new Set(['message', 'stack', 'cause', 'code']);

export type FailurePlace = Pick<Failure, 'path' | 'origin' | 'attempt' | 'worker' | 'at'>;

/** Turns anything thrown into a record of bounded size. Never throws. */
export function recordFailure(thrown: unknown, place: FailurePlace): Failure {
  const error = recordError(thrown, []);
  const stated = causeChain(error).map((link) => link.fields);
  const retryable = stated.map((fields) => fields.retryable).find((flag) => typeof flag === 'boolean');
  const retryAfterMs = stated.map((fields) => fields.retryAfterMs).find((ms) => Number.isFinite(ms)) as number;
  const failure = Object.assign({ kind: classify(error) }, error, place);
  return Object.assign(failure, retryable !== undefined && { retryable }, retryAfterMs > 0 && { retryAfterMs });
}

/** A failure that the runtime itself finds, with nothing thrown. */
export function makeFailure(
  what: Pick<Failure, 'kind' | 'code' | 'message' | 'imposed' | 'causes'>,
  place: FailurePlace,
): Failure {
  return { ...what, classes: ['PipelineError', 'Error'], fields: {}, ...place };
}

function recordError(thrown: unknown, outer: readonly unknown[]): ErrorRecord {
  if (typeof thrown !== 'object' || thrown === null) return { message: describe(thrown), classes: [], fields: {} };
  const message = read(thrown, 'message');
  const code = read(thrown, 'code');
  const stack = read(thrown, 'stack');
  // An AggregateError, as from a connection tried on two addresses, has its causes under `errors`.
  const cause = read(thrown, 'cause') ?? (thrown instanceof AggregateError ? read(thrown.errors, 0) : undefined);
  const chain = [...outer, thrown];
  const hasCause = cause !== undefined && cause !== null && !chain.includes(cause) && chain.length < maxCauses;
  return {
    message: describe(typeof message === 'string' ? message : thrown),
    ...((typeof code === 'string' || typeof code === 'number') && { code: describe(code) }),
    classes: attempt(() => classesOf(thrown)) ?? [],
    ...(typeof stack === 'string' && { stack: describe(stack) }),
    fields: attempt(() => fieldsOf(thrown)) ?? {},
    ...(hasCause && { cause: recordError(cause, chain) }),
  };
}

function classesOf(error: object): string[] {
  const names: string[] = [];
  for (let link: unknown = Object.getPrototypeOf(error); link; link = Object.getPrototypeOf(link)) {
    if (link !== Object.prototype) names.push(link.constructor.name);
  }
  // A DOMException, for one, tells its sort by name alone.
  const name = read(error, 'name');
  return typeof name === 'string' && !names.includes(name) ? [describe(name), ...names] : names;
}

function fieldsOf(error: object): Record<string, unknown> {
  const fields: Record<string, unknown> = {};
  const keys = Object.keys(error).filter((key) => !ownRecordKeys.has(key) && key !== 'name');
  for (const key of keys.slice(0, maxFields)) {
    const field = read(error, key);
    if (field !== undefined) setField(fields, key.slice(0, 200), bounded(field));
  }
  const status = read(error, 'status') ?? read(read(error, 'response'), 'status');
  if (typeof status === 'number') fields.status ??= status;
  return fields;
}

function bounded(field: unknown): unknown {
  if (typeof field === 'string') return describe(field);
  const kept = attempt(() => copy(field));
  if (kept !== undefined && (typeof kept !== 'object' || encode(kept).length <= maxText)) return kept;
  // Only the outline: the objects that HTTP clients hang on their errors hold credentials further in.
  return describe(attempt(() => inspect(field, { depth: field instanceof Error ? 0 : -1 })));
}

function describe(value: unknown): string {
  const text = typeof value === 'string' ? value : (attempt(() => inspect(value, { depth: 1 })) ?? '[unreadable]');
  return text.length > maxText ? `${text.slice(0, maxText)}… (${text.length} characters)` : text;
}

function read(object: unknown, key: string | number): unknown {
  return attempt(() => (object as Record<string, unknown> | undefined)?.[key]);
}

/** A getter or a proxy on a thrown value may itself throw. */
function attempt<T>(get: () => T): T | undefined {
  try {
    return get();
  } catch {
    return undefined;
  }
}
