import { hash } from 'node:crypto';
import { addExtension, Packr, RESET_BUFFER_MODE, Unpackr } from 'msgpackr';
import { setField } from './copy.ts';

type Escape = ['text', Buffer] | ['negativeZero'] | ['pattern', unknown, string] | ['object', [unknown, unknown][]];

/** Stands for what msgpackr would change: odd text, -0, or an object with a key that it treats specially. */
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
    if (escape[0] === 'pattern') return new RegExp(escape[1] as string, escape[2]);
    const object: Record<string, unknown> = {};
    for (const [key, field] of escape[1]) setField(object, key as string, field);
    return object;
  },
});

// No shared structures: every message can be read on its own by a fresh process.
const packr = new Packr({ moreTypes: true, copyBuffers: true, structuredClone: false });
const viewer = new Unpackr({ moreTypes: true, structuredClone: false });

/** UTF-8 has no lone surrogates, and without its native addon msgpackr takes a leading U+FEFF for a byte-order mark. */
function isOddText(text: string): boolean {
  return !text.isWellFormed() || (text.length > 0 && text.charCodeAt(0) === 0xfeff);
}

/** Keys repeat from row to row, so the last that passed in each place are not checked again. */
const plainKeys = new Array<string>(64).fill('');

function isOddKey(key: string, place: number): boolean {
  if (plainKeys[place & 63] === key) return false;
  if (key === '__proto__' || key === 'constructor' || isOddText(key)) return true;
  plainKeys[place & 63] = key;
  return false;
}

function isOdd(value: unknown): boolean {
  if (typeof value === 'string') return isOddText(value);
  if (typeof value === 'number') return value === 0 && 1 / value < 0;
  return typeof value === 'object' && value !== null && isOddInside(value);
}

function isOddInside(value: object): boolean {
  if (Array.isArray(value)) {
    for (let index = 0; index < value.length; index++) if (isOdd(value[index])) return true;
    return false;
  }
  if (value.constructor !== Object) {
    if (ArrayBuffer.isView(value)) return false;
    if (value instanceof Map || value instanceof Set) return isOddInside([...value]);
    if (value instanceof RegExp) return isOddText(value.source);
  }
  let place = 0;
  for (const key in value) if (isOdd((value as Record<string, unknown>)[key]) || isOddKey(key, place++)) return true;
  return false;
}

function escape(value: unknown): unknown {
  if (!isOdd(value)) return value;
  if (typeof value === 'string') return new Escaped(['text', Buffer.from(value, 'utf16le')]);
  if (typeof value === 'number') return new Escaped(['negativeZero']);
  if (Array.isArray(value)) return value.map(escape);
  if (value instanceof Map) return new Map([...value].map(escape) as [unknown, unknown][]);
  if (value instanceof Set) return new Set([...value].map(escape));
  if (value instanceof RegExp) return new Escaped(['pattern', escape(value.source), value.flags]);
  return new Escaped(['object', Object.entries(value as object).map(([key, field]) => [escape(key), escape(field)])]);
}

/** msgpackr would keep a buffer of up to 1 GiB for good. */
const maxKeptBytes = 64 * 1024 * 1024;

/** As `encode`, but the next call writes over the bytes. */
export function encodeForNow(value: unknown): Buffer {
  const bytes = packr.pack(escape(value), RESET_BUFFER_MODE);
  if (bytes.length > maxKeptBytes) packr.useBuffer(Buffer.allocUnsafeSlow(8192));
  return bytes;
}

/** Encodes a value that `copy` accepts, so that `decode` gives an equal one. The bytes are the caller's to keep. */
export function encode(value: unknown): Uint8Array {
  return Buffer.from(encodeForNow(value));
}

/** With `isShared`, binary values are views of `bytes`, so nobody may change either. */
export function decode(bytes: Uint8Array, isShared = false): unknown {
  // Binary fields come back as the type of the source, and users' Buffers must stay Buffers.
  return (isShared ? viewer : packr).unpack(
    Buffer.isBuffer(bytes) ? bytes : Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length),
  );
}

/** 128 bits of a hash of the value's content, in hexadecimal. */
export function digest(value: unknown): string {
  return hash('sha256', encodeForNow(value)).slice(0, 32);
}
