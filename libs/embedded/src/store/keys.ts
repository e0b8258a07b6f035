import { hash } from 'node:crypto';
import { buckets, contentOf } from './buckets.ts';
import { envelopeHeadBytes } from './fields.ts';

/** LMDB refuses a longer key. */
const maxKeyBytes = 1978;

/** The length keeps one bucket from being a prefix of another, and big-endian doubles that are not negative sort as bytes. */
export function encodeKey(bucket: string, key: number): Buffer {
  const length = Buffer.byteLength(bucket);
  if (length + 10 > maxKeyBytes) return encodeKey(buckets.hashed(hash('sha256', bucket)), key);
  const bytes = Buffer.allocUnsafe(length + 10);
  bytes.writeUInt16BE(length, 0);
  bytes.write(bucket, 2);
  bytes.writeDoubleBE(key, length + 2);
  return bytes;
}

/** NaN for a key that `encodeKey` did not make. */
export function numberOf(key: Buffer): number {
  return key.length < 10 ? NaN : key.readDoubleBE(key.length - 8);
}

/** The key may be damaged, so only its printable characters are shown. */
export function describeKey(key: Buffer): string {
  const bucket = key.toString('latin1', 2, Math.min(key.length - 8, 100)).replace(/[^ -~]/g, '?');
  return `entry ${String(numberOf(key))} of "${bucket}"`;
}

/**
 * How much of a value its checksum covers. The bytes of a record, a message or an index entry have a checksum of their
 * own, above the engine, where their damage can be kept to one run and does not stop a whole queue or listing.
 */
export function checkedBytes(key: Buffer, value: Buffer): number {
  const content = numberOf(key) > 0 ? contentOf(key.toString('latin1', 2, 3)) : 'own';
  if (content === 'own') return value.length;
  return content === 'envelope' ? envelopeHeadBytes(value) : 0;
}
