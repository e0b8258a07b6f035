import type { Logger } from '@spillway/base';
import { decode, encodeForNow } from '@spillway/values';
import { damageError, passOverDamage, withChecksum, withoutChecksum } from './damage.ts';
import { isEngineError } from './engine.ts';

/** The version of every stored record and every message. */
export const formatVersion = 2;

/** Bytes that a newer version of Spillway wrote. */
export class FormatError extends Error {
  override readonly name = 'FormatError';
}

/** Whether reading again is of no use to this process. */
export function isUnreadable(error: unknown): error is Error {
  return error instanceof FormatError || isEngineError(error, 'damaged');
}

/** Every stored record and every message is its format version, its content and a checksum. */
export function encodeMessage(content: object): Uint8Array {
  return withChecksum(encodeForNow([formatVersion, content]));
}

/** Throws a `FormatError`, or an `EngineError` that says that `what` is damaged (see `damageError`). */
export function decodeMessage(bytes: Uint8Array, what = 'A message', remedy?: string): unknown {
  // A MessagePack array of two, which starts with a small number.
  const version = bytes[0] === 0x92 ? (bytes[1] ?? 0) : 0;
  const checked = withoutChecksum(bytes);
  if (!checked) throw damageError(what, undefined, remedy);
  if (version > formatVersion) {
    throw new FormatError(
      `${what} has format version ${version}, and this Spillway reads up to ${formatVersion}. Upgrade Spillway.`,
    );
  }
  const content = version === formatVersion && contentOf(checked);
  if (typeof content === 'object' && content !== null) return content;
  throw damageError(what, 'it cannot be decoded', remedy);
}

/** For a record that the next write replaces: if it is damaged, that is logged, and the result is undefined. */
export function decodeReplaceable(bytes: Uint8Array, what: string, logger: Logger): unknown {
  try {
    return decodeMessage(bytes, what);
  } catch (error) {
    passOverDamage(logger, error, 'No run is kept in it, so Spillway goes on without it.');
    return undefined;
  }
}

function contentOf(bytes: Uint8Array): unknown {
  try {
    return (decode(bytes) as unknown[])[1];
  } catch {
    return undefined;
  }
}
