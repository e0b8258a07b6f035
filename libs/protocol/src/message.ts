import { decode, encode } from './codec.ts';
import { formatVersion } from './entries.ts';

/** Bytes that this version of Spillway cannot read. */
export class FormatError extends Error {
  override readonly name = 'FormatError';
}

/** Every stored record and every message is its format version, then its content. */
export function encodeMessage(content: object): Uint8Array {
  return encode([formatVersion, content]);
}

/** Throws a `FormatError` for bytes that are damaged, or that a newer version wrote. */
export function decodeMessage(bytes: Uint8Array): unknown {
  // A MessagePack array of two, which starts with a small number.
  const version = bytes[0] === 0x92 ? (bytes[1] ?? 0) : 0;
  if (version > formatVersion && version < 0x40) {
    throw new FormatError(
      `It has format version ${version}, and this Spillway reads up to ${formatVersion}. Upgrade Spillway.`,
    );
  }
  try {
    const content: unknown = version === formatVersion && (decode(bytes) as unknown[])[1];
    if (typeof content === 'object' && content !== null) return content;
  } catch (cause) {
    throw new FormatError('It is damaged: it cannot be decoded.', { cause });
  }
  throw new FormatError('It is damaged, or Spillway did not write it.');
}
