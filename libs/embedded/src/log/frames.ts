import { crc32 } from 'node:zlib';
import type { Change } from '../store/overlay.ts';

export interface Write {
  readonly bucket: string;
  readonly key: number;
  readonly change: Change;
}

/** One atomic commit, with the store's totals after it. */
export interface LogFrame {
  readonly lastKey: number;
  readonly usedBytes: number;
  readonly writes: readonly Write[];
}

// A frame is: checksum u32, length u32, generation f64, lastKey f64, usedBytes f64, then its writes.
export const frameHeaderBytes = 32;
export const lengthAt = 4;
export const generationAt = 8;
// A write is: key f64, value length i32 (-1 for a removal), bucket length u16, the bucket, the value.
const writeHeaderBytes = 14;

/** The checksum covers `previous`, that of the frame before, so that no frame counts after one that was lost. */
export function encodeFrame({ lastKey, usedBytes, writes }: LogFrame, generation: number, previous: number): Buffer {
  let length = frameHeaderBytes;
  for (const { bucket, change } of writes) {
    length += writeHeaderBytes + Buffer.byteLength(bucket) + (change?.length ?? 0);
  }
  const bytes = Buffer.allocUnsafe(length);
  bytes.writeUInt32LE(length, lengthAt);
  bytes.writeDoubleLE(generation, generationAt);
  bytes.writeDoubleLE(lastKey, 16);
  bytes.writeDoubleLE(usedBytes, 24);
  let at = frameHeaderBytes;
  for (const write of writes) at = encodeWrite(write, bytes, at);
  bytes.writeUInt32LE(crc32(bytes.subarray(lengthAt), previous), 0);
  return bytes;
}

/** Returns nothing unless `bytes` are a whole frame that follows the one whose checksum is `previous`. */
export function decodeFrame(bytes: Buffer, previous: number): LogFrame | undefined {
  if (bytes.length < frameHeaderBytes || crc32(bytes.subarray(lengthAt), previous) !== checksumOf(bytes)) {
    return undefined;
  }
  const writes: Write[] = [];
  for (let at = frameHeaderBytes; at < bytes.length;) {
    const valueBytes = bytes.readInt32LE(at + 8);
    const valueAt = at + writeHeaderBytes + bytes.readUInt16LE(at + 12);
    writes.push({
      bucket: bytes.toString('utf8', at + writeHeaderBytes, valueAt),
      key: bytes.readDoubleLE(at),
      change: valueBytes < 0 ? null : bytes.subarray(valueAt, valueAt + valueBytes),
    });
    at = valueAt + Math.max(valueBytes, 0);
  }
  return { lastKey: bytes.readDoubleLE(16), usedBytes: bytes.readDoubleLE(24), writes };
}

export function checksumOf(frame: Buffer): number {
  return frame.readUInt32LE(0);
}

function encodeWrite({ bucket, key, change }: Write, bytes: Buffer, at: number): number {
  const bucketBytes = bytes.write(bucket, at + writeHeaderBytes);
  bytes.writeDoubleLE(key, at);
  bytes.writeInt32LE(change?.length ?? -1, at + 8);
  bytes.writeUInt16LE(bucketBytes, at + 12);
  const valueAt = at + writeHeaderBytes + bucketBytes;
  if (change) bytes.set(change, valueAt);
  return valueAt + (change?.length ?? 0);
}
