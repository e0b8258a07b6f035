import { hash } from 'node:crypto';
import { addExtension, Packr, RESET_BUFFER_MODE } from 'msgpackr';
import { setField } from './copy.ts';

type Escape = ['text', Buffer] | ['negativeZero'] | ['object', [unknown, unknown][]];

/** Stands for what msgpackr would change: a lone surrogate, -0, or an object with a key that it treats specially. */
class Escaped {
  constructor(readonly escape: Escape) {}
}

addExtension({
  Class: Escaped,
  type: 0x21,
  write: (escaped: Escaped) => escaped.escape,
  read: (escape: Escape) => {
    if (escape[0] === 'negativeZero') return -0;
    if (escape[0] === 'text') return escape[1].toString('utf16le');
    const object: Record<string, unknown> = {};
    for (const [key, field] of escape[1]) setField(object, key as string, field);
    return object;
  },
});

// No shared structures: every message can be read on its own by a fresh process.
const packr = new Packr({ moreTypes: true, copyBuffers: true, structuredClone: false });

function isOddKey(key: string): boolean {
  return key === '__proto__' || key === 'constructor' || !key.isWellFormed();
}

function isOdd(value: unknown): boolean {
  if (typeof value === 'string') return !value.isWellFormed();
  if (typeof value !== 'object') return Object.is(value, -0);
  if (value === null) return false;
  if (Array.isArray(value)) return value.some(isOdd);
  if (Object.getPrototypeOf(value) === Object.prototype) {
    for (const key in value) if (isOdd((value as Record<string, unknown>)[key]) || isOddKey(key)) return true;
    return false;
  }
  return (value instanceof Map || value instanceof Set) && isOdd([...value]);
}

function escape(value: unknown): unknown {
  if (!isOdd(value)) return value;
  if (typeof value === 'string') return new Escaped(['text', Buffer.from(value, 'utf16le')]);
  if (typeof value === 'number') return new Escaped(['negativeZero']);
  if (Array.isArray(value)) return value.map(escape);
  if (value instanceof Map) return new Map([...value].map(escape) as [unknown, unknown][]);
  if (value instanceof Set) return new Set([...value].map(escape));
  return new Escaped(['object', Object.entries(value as object).map(escape) as [unknown, unknown][]]);
}

/** Encodes a value that `copy` accepts, so that `decode` gives an equal one. The bytes are the caller's to keep. */
export function encode(value: unknown): Uint8Array {
  return Buffer.from(packr.pack(escape(value), RESET_BUFFER_MODE));
}

export function decode(bytes: Uint8Array): unknown {
  // Binary fields come back as the type of the source, and users' Buffers must stay Buffers.
  return packr.unpack(Buffer.isBuffer(bytes) ? bytes : Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length));
}

/** 128 bits of a hash of the value's content, in hexadecimal. */
export function digest(value: unknown): string {
  return hash('sha256', packr.pack(escape(value), RESET_BUFFER_MODE)).slice(0, 32);
}
