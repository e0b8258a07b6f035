import { inspect, types } from 'node:util';
import type { ErrorRecord } from '@spillway/base';
import { copy, setField } from '@spillway/values';
import { causeChain } from './classify.ts';
import { answerOf, credentialsSent, tellingHeaders } from './http-errors.ts';
import { attempt, read } from './read-thrown.ts';
import { isSecretName, redact, redacted } from './redact.ts';

const maxText = 8192;
/** Roughly in bytes: what one field may take, and what those of an error and all its nested errors may. */
const maxFieldSize = 8192;
const maxFieldsSize = 65_536;
const maxFields = 32;
const maxCauses = 8;
const maxDepth = 16;
const ownRecordKeys = new Set(['message', 'stack', 'cause', 'code', 'name']);
/** Where clients keep the request that they sent. */
const requestKeys = new Set(['config', 'options', 'request', 'req']);
const answerKeys = ['status', 'statusCode', 'statusText', 'headers', 'data', 'body'];

/** What may be kept of anything thrown: plain data of bounded size, with no credentials. Never throws. */
export function recordError(thrown: unknown, now: number): ErrorRecord {
  return new Recorder(thrown, now).error(thrown, true);
}

/** An `Error` that says what `record` does. */
export function errorFrom({ message, code, classes, stack, fields, cause }: ErrorRecord): Error {
  const error = new Error(message, cause && { cause: errorFrom(cause) });
  const visible = Object.getOwnPropertyDescriptors({ ...fields, ...(code !== undefined && { code }) });
  const name = { value: classes[0] ?? 'Error', writable: true, configurable: true };
  error.stack = stack ?? `${name.value}: ${message}`;
  return Object.defineProperties(error, { ...visible, name });
}

/** What to give a logger in place of what a user's code threw. A logger prints every field, credentials included. */
export function loggableError(thrown: unknown): Error {
  // A JSON logger would leave out the message, under any name but `err`.
  return Object.defineProperty(errorFrom(recordError(thrown, Date.now())), 'message', { enumerable: true });
}

/** `value` with a `loggableError` for each error in it, down to `levels` of objects and arrays. */
export function withLoggableErrors(value: unknown, levels = 4): unknown {
  if (isError(value)) return loggableError(value);
  if (levels === 0 || typeof value !== 'object' || value === null) return value;
  const inner = (item: unknown): unknown => withLoggableErrors(item, levels - 1);
  if (Array.isArray(value)) return value.map(inner);
  return isPlain(value) ? Object.fromEntries(Object.entries(value).map(([key, item]) => [key, inner(item)])) : value;
}

/** The stack of `thrown` and those of its causes, with no credentials. */
export function stackOf(thrown: unknown): string {
  return causeChain(recordError(thrown, 0))
    .map(({ stack, message }) => stack ?? message)
    .join('\nCaused by: ');
}

/** Makes one record, and counts what its parts have used. */
class Recorder {
  private readonly secrets: string[] = [];
  /** The errors that the one being recorded is inside. */
  private readonly outer: unknown[] = [];
  private room = maxFieldsSize;

  constructor(
    thrown: unknown,
    private readonly now: number,
  ) {
    // A wrapper's message often repeats that of its cause, so the credentials of the whole chain are needed first.
    for (let link = thrown, depth = 0; link && depth < maxCauses; link = read(link, 'cause'), depth++) {
      for (const secret of credentialsSent(link)) this.secrets.push(secret);
    }
  }

  /** Only the chain of causes has stacks. An error in a field is data, and is shown where stacks are not. */
  error(thrown: unknown, withStack: boolean): ErrorRecord {
    if (typeof thrown !== 'object' || thrown === null) return { message: this.print(thrown), classes: [], fields: {} };
    this.outer.push(thrown);
    const message = read(thrown, 'message');
    const code = codeOf(thrown);
    const stack = withStack && read(thrown, 'stack');
    const keys = attempt(() => Object.keys(thrown).filter((key) => !ownRecordKeys.has(key))) ?? [];
    const cause = attempt(() => causeOf(thrown, keys));
    const told = typeof message === 'string' ? this.text(message) : this.print(thrown);
    const record = {
      message: told,
      ...((typeof code === 'string' || typeof code === 'number') && { code: this.text(String(code)) }),
      classes: attempt(() => this.classes(thrown)) ?? [],
      ...(typeof stack === 'string' && { stack: this.stack(stack, told) }),
      fields: attempt(() => this.fields(thrown, keys)) ?? {},
      ...(this.mayEnter(cause) && { cause: this.error(cause, withStack) }),
    };
    this.outer.pop();
    return record;
  }

  private mayEnter(error: unknown): boolean {
    return error !== undefined && error !== null && !this.outer.includes(error) && this.outer.length < maxCauses;
  }

  private classes(error: object): string[] {
    const names: string[] = [];
    for (let link: unknown = Object.getPrototypeOf(error); link; link = Object.getPrototypeOf(link)) {
      if (link !== Object.prototype) names.push(link.constructor.name);
    }
    // A DOMException, for one, tells its sort by name alone.
    const name = read(error, 'name');
    return typeof name === 'string' && !names.includes(name) ? [this.text(name), ...names] : names;
  }

  private fields(error: object, keys: readonly string[]): Record<string, unknown> {
    const fields: Record<string, unknown> = {};
    const hidden = error instanceof AggregateError ? ['errors'] : '$response' in error ? ['$responseBodyText'] : [];
    for (const key of [...keys.slice(0, maxFields), ...hidden]) {
      const field = read(error, key);
      if (field === undefined) continue;
      const spare = Math.max(0, this.room - maxFieldSize);
      this.room -= spare;
      setField(fields, key.slice(0, 200), this.field(key, field, 0));
      this.room += spare;
    }
    const { status, retryAfterMs } = answerOf(error, this.now);
    if (status !== undefined) fields.status ??= status;
    if (retryAfterMs !== undefined) fields.retryAfterMs ??= retryAfterMs;
    return fields;
  }

  private field(key: string, value: unknown, depth: number): unknown {
    this.room -= key.length + 8;
    if (value === null || value === undefined || typeof value === 'boolean') return value;
    if (isSecretName(key)) return redacted;
    if (typeof value !== 'object') return this.value(value, depth);
    if (/headers$/i.test(key)) return this.value(tellingHeaders(value), depth);
    if (requestKeys.has(key) && read(value, 'headers')) return outline(value);
    const isAnswer = key === 'response' && !isPlain(value);
    return this.value(isAnswer ? picked(value, answerKeys) : value, depth);
  }

  private value(value: unknown, depth: number): unknown {
    if (typeof value === 'string') {
      // A short text is always kept, since a kind or a type may decide how the error is classified.
      const kept = this.text(value, Math.max(this.room, 200));
      this.room -= kept.length;
      return kept;
    }
    if (typeof value === 'function' || typeof value === 'symbol') return this.print(value);
    if (typeof value !== 'object' || value === null) return value;
    return (this.room > 0 && depth < maxDepth && attempt(() => this.object(value, depth + 1))) || outline(value);
  }

  /** Undefined for an instance of a class: the objects that clients hang on their errors hold credentials further in. */
  private object(value: object, depth: number): unknown {
    if (isError(value)) {
      this.room -= 100 + String(read(value, 'message')).length;
      return this.mayEnter(value) ? this.error(value, false) : undefined;
    }
    if (value instanceof Date || value instanceof RegExp) return copy(value);
    if (value instanceof URL) return this.value(value.href, depth);
    if (ArrayBuffer.isView(value) || value instanceof ArrayBuffer) return this.bytes(value);
    if (Array.isArray(value)) return this.some(value, (item) => this.field('', item, depth));
    if (value instanceof Set) return new Set(this.some(value, (item) => this.field('', item, depth)));
    if (value instanceof Map) {
      return new Map(
        this.some(value, ([key, item]) => [this.value(key, depth), this.field(String(key), item, depth)] as const),
      );
    }
    if (!isPlain(value)) return undefined;
    return Object.fromEntries(
      this.some(Object.keys(value), (key) => [this.text(key, 200), this.field(key, read(value, key), depth)] as const),
    );
  }

  /** As many of `items` as there is room for. */
  private some<T, Kept>(items: Iterable<T>, keep: (item: T) => Kept): Kept[] {
    const kept: Kept[] = [];
    for (const item of items) {
      if (this.room <= 0) break;
      kept.push(keep(item));
    }
    return kept;
  }

  /** Bytes are often text, such as an answer or a program's output. If they must be cut or redacted, they become that. */
  private bytes(value: ArrayBufferView | ArrayBuffer): unknown {
    const all = ArrayBuffer.isView(value)
      ? Buffer.from(value.buffer, value.byteOffset, value.byteLength)
      : Buffer.from(value);
    const text = all.toString('utf8', 0, 4 * maxText);
    const kept = this.value(text, 0);
    return kept === text ? copy(value) : kept;
  }

  private print(value: unknown): string {
    if (typeof value === 'string') return this.text(value);
    const print = (): string => {
      if (typeof value !== 'object' || value === null) return inspect(value, { depth: -1 });
      return inspect(this.field('response', value, 0), { depth: 1 });
    };
    return this.text(attempt(print) ?? '[unreadable]');
  }

  /** Frames hold no credentials, and are most of a stack. They are searched only if other text follows them. */
  private stack(stack: string, cleanMessage: string): string {
    const start = stack.indexOf('\n    at ');
    const frames = stack.slice(start);
    if (start < 0 || stack.length > maxText || /\n(?! {4}at )/.test(frames)) return this.text(stack);
    const head = stack.slice(0, start);
    return head.slice(head.indexOf(' ') + 1) === cleanMessage ? stack : this.text(head) + frames;
  }

  private text(text: string, most = maxText): string {
    // More is searched than is kept, so that a credential which the cut would halve is still recognised.
    const limit = Math.min(most, maxText);
    const clean = redact(text.slice(0, limit + 1024), this.secrets);
    return text.length > limit ? `${clean.slice(0, limit)}… (${text.length} characters)` : clean;
  }
}

/** Anthropic's client has `errorCode`, and an AWS service gives its code as the error's name. */
function codeOf(error: object): unknown {
  return read(error, 'code') ?? read(error, 'errorCode') ?? (read(error, '$fault') ? read(error, 'name') : undefined);
}

/** Not every error has its cause under `cause`. */
function causeOf(error: object, keys: readonly string[]): unknown {
  const cause = read(error, 'cause');
  if (cause !== undefined && cause !== null) return cause;
  // As from a connection that was tried on two addresses.
  if (error instanceof AggregateError) return read(error.errors, 0);
  // axios does not pass on why its signal aborted.
  if (read(error, 'code') === 'ERR_CANCELED') return read(read(read(error, 'config'), 'signal'), 'reason');
  // A wrapper's `originalError`, `lastError` or the like.
  return keys.map((key) => read(error, key)).find(isError);
}

function isError(value: unknown): boolean {
  return value instanceof Error || types.isNativeError(value);
}

function isPlain(value: object): boolean {
  const prototype = attempt((): unknown => Object.getPrototypeOf(value));
  return prototype === null || (prototype !== undefined && Object.getPrototypeOf(prototype) === null);
}

function picked(source: object, keys: readonly string[]): object {
  const found = keys.map((key) => [key, read(source, key)] as const).filter(([, field]) => field !== undefined);
  return found.length > 0 ? Object.fromEntries(found) : source;
}

function outline(value: object): string {
  const name = read(read(value, 'constructor'), 'name');
  return `[${typeof name === 'string' && name ? name.slice(0, 100) : 'Object'}]`;
}
