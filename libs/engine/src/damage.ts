import { crc32 } from 'node:zlib';
import type { Logger } from '@spillway/base';
import { EngineError, isEngineError } from './engine.ts';

export const checksumBytes = 4;
const mostRemembered = 1000;
const reported = new WeakMap<Logger, Set<string>>();

/** A copy of the bytes, followed by their CRC-32. */
export function withChecksum(bytes: Uint8Array): Uint8Array {
  return endWithChecksum(Buffer.concat([bytes], bytes.length + checksumBytes));
}

/** Fills the last `checksumBytes` with the CRC-32 of those before. */
export function endWithChecksum(bytes: Buffer): Uint8Array {
  const length = bytes.length - checksumBytes;
  bytes.writeUInt32LE(crc32(bytes.subarray(0, length)), length);
  return bytes;
}

/** The bytes before the checksum; undefined if they do not match it. */
export function withoutChecksum(given: Uint8Array): Uint8Array | undefined {
  const length = given.length - checksumBytes;
  if (length < 0) return undefined;
  const bytes = Buffer.from(given.buffer, given.byteOffset, length);
  const checksum = new DataView(given.buffer, given.byteOffset + length).getUint32(0, true);
  return crc32(bytes) === checksum ? bytes : undefined;
}

/** `what` starts the sentence. `remedy` is what a user with no backup can do. */
export function damageError(
  what: string,
  how = 'it does not match its checksum',
  remedy = 'submit again any work that it held',
): EngineError {
  return new EngineError(
    'damaged',
    `${what} is damaged: ${how}. Check the store's disk, and restore a backup or ${remedy}.`,
  );
}

/**
 * For a reader that can go on without what is damaged. It logs each damage once, and throws any other error.
 * `consequence` is a sentence that says what is done instead.
 */
export function passOverDamage(logger: Logger, error: unknown, consequence: string): undefined {
  if (!isEngineError(error, 'damaged')) throw error;
  const known = reported.get(logger) ?? new Set<string>();
  if (known.has(error.message)) return;
  if (known.size === mostRemembered) known.clear();
  reported.set(logger, known.add(error.message));
  logger.error({}, `${error.message} ${consequence}`);
}
