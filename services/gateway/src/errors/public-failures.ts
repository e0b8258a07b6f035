import { isUtf8 } from 'node:buffer';
import type { ErrorRecord, Failure } from 'spillway';
import { hiddenPath, hidePaths } from './hide-paths.ts';

/**
 * `value` with every failure in it made fit for the caller of a run: no stack trace, and no path of a file. Failures are
 * found at any depth, since a pipeline may return the rows of a capture's `errors`. Other data is left as it is.
 */
export function withPublicFailures<T>(value: T): T {
  return (isErrorRecord(value) ? publicRecord(value) : mapInside(value, withPublicFailures)) as T;
}

const causeKeys = new Set(['message', 'code', 'classes', 'stack', 'fields', 'cause']);

/** A failure, or the cause of one. All of its form must match, so that a user's row is not taken for one. */
function isErrorRecord(value: unknown): value is ErrorRecord {
  if (!isPlain(value)) return false;
  const { message, classes, fields, code = '', origin = '', kind, path, worker } = value;
  if (!Array.isArray(classes) || !isPlain(fields) || ![message, code, origin].every(isText)) return false;
  if ([kind, path, worker].every(isText)) return true;
  return classes.includes('Error') && Object.keys(value).every((key) => causeKeys.has(key));
}

const isText = (value: unknown): boolean => typeof value === 'string';

function publicRecord({ stack, ...record }: ErrorRecord & Partial<Failure>): object {
  const { message, code, origin, fields, cause, causes, primary } = record;
  return {
    ...record,
    message: hidePaths(message),
    code: code && hidePaths(code),
    origin: origin?.replace(/^.*[/\\]/s, ''),
    fields: publicField(fields),
    cause: publicField(cause),
    ...withPublicFailures({ causes, primary }),
  };
}

/** Fields are whatever was hung on an error, other errors too. */
function publicField(field: unknown): unknown {
  if (typeof field === 'string') return hidePaths(field);
  // Bytes are often text, such as the output of a program that failed.
  if (field instanceof Uint8Array && isUtf8(field)) return hidePaths(Buffer.from(field).toString());
  if (!isPlain(field)) return mapInside(field, publicField);
  const entries = Object.entries(field).filter(([name]) => !/^stack_?(trace)?$/i.test(name));
  const isPath = (name: string): boolean => 'syscall' in field && (name === 'path' || name === 'dest');
  return Object.fromEntries(
    entries.map(([name, value]) => [hidePaths(name), isPath(name) ? hiddenPath : publicField(value)]),
  );
}

function isPlain(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && Object.getPrototypeOf(value) === Object.prototype;
}

/** Maps the items of a collection or the fields of an object. A result may be large, so only what changes is copied. */
function mapInside(value: unknown, change: (item: unknown) => unknown): unknown {
  if (typeof value !== 'object') return value;
  if (value instanceof Map) return new Map(mapInside([...value], change) as [unknown, unknown][]);
  if (value instanceof Set) return new Set(mapInside([...value], change) as unknown[]);
  if (Array.isArray(value)) {
    let items: unknown[] = value;
    value.forEach((item: unknown, at) => {
      const changed = change(item);
      if (!Object.is(changed, item)) (items = items === value ? [...items] : items)[at] = changed;
    });
    return items;
  }
  if (!isPlain(value)) return value;
  let fields = value;
  for (const name in value) {
    const changed = change(value[name]);
    if (!Object.is(changed, value[name])) (fields = fields === value ? { ...value } : fields)[name] = changed;
  }
  return fields;
}
