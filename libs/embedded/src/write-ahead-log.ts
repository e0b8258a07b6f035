import { closeSync, constants, fdatasync, fstatSync, openSync, readSync, writeSync } from 'node:fs';
import { promisify } from 'node:util';
import { crc32 } from 'node:zlib';
import type { Change } from './overlay.ts';

export interface Write {
  readonly bucket: string;
  readonly key: number;
  readonly change: Change;
}

/** One atomic commit, with the store's totals after it. */
export interface Frame {
  readonly lastKey: number;
  readonly usedBytes: number;
  readonly writes: readonly Write[];
}

// A frame is: checksum u32, length u32, generation f64, lastKey f64, usedBytes f64, then its writes.
const frameHeaderBytes = 32;
// A write is: key f64, value length i32 (-1 for a removal), bucket length u16, the bucket, the value.
const writeHeaderBytes = 14;

const syncFile = promisify(fdatasync);

/**
 * The commits since the last checkpoint. Callers hold the store's lock, unless a method says otherwise.
 *
 * Each checkpoint starts a generation, which overwrites the file from its start. A frame's checksum covers the one before
 * it, so whatever a crash or a power cut leaves reads as a prefix of the commits.
 */
export class WriteAheadLog {
  readonly #fd: number;
  readonly #scratch = Buffer.allocUnsafeSlow(64 * 1024);
  #generation = 0;
  #checksum = 0;
  #offset = 0;

  constructor(path: string) {
    this.#fd = openSync(path, constants.O_RDWR | constants.O_CREAT, 0o600);
  }

  get bytes(): number {
    return this.#offset;
  }

  /** Changes with every frame that this process reads or writes. */
  get position(): string {
    return `${String(this.#generation)}:${String(this.#offset)}`;
  }

  /** Whether another process has written since, in this generation or a later one. Needs no lock. */
  hasUnread(): boolean {
    return this.#generationAt(this.#offset) === this.#generation || this.#generationAt(0) > this.#generation;
  }

  rewind(generation: number): void {
    this.#generation = generation;
    this.#checksum = 0;
    this.#offset = 0;
  }

  /** The next frame that this process has not seen, if there is a whole one. */
  next(): Frame | undefined {
    const header = this.#scratch;
    if (this.#generationAt(this.#offset) !== this.#generation) return undefined;
    const length = header.readUInt32LE(4);
    if (length < frameHeaderBytes) return undefined;
    // A torn header must not make us allocate gigabytes.
    if (length > this.#scratch.length && this.#offset + length > fstatSync(this.#fd).size) return undefined;

    const bytes = Buffer.allocUnsafe(length);
    if (readSync(this.#fd, bytes, 0, length, this.#offset) < length) return undefined;
    const checksum = crc32(bytes.subarray(4), this.#checksum);
    if (checksum !== bytes.readUInt32LE(0)) return undefined;
    this.#checksum = checksum;
    this.#offset += length;
    return decode(bytes);
  }

  /** Once this returns, the frame survives the death of the process. */
  append({ lastKey, usedBytes, writes }: Frame): void {
    let bound = frameHeaderBytes;
    for (const { bucket, change } of writes) bound += writeHeaderBytes + bucket.length * 3 + (change?.length ?? 0);
    const bytes = bound <= this.#scratch.length ? this.#scratch : Buffer.allocUnsafe(bound);

    let length = frameHeaderBytes;
    for (const write of writes) length = encodeWrite(write, bytes, length);
    bytes.writeUInt32LE(length, 4);
    bytes.writeDoubleLE(this.#generation, 8);
    bytes.writeDoubleLE(lastKey, 16);
    bytes.writeDoubleLE(usedBytes, 24);
    const checksum = crc32(bytes.subarray(4, length), this.#checksum);
    bytes.writeUInt32LE(checksum, 0);

    for (let done = 0; done < length;) done += writeSync(this.#fd, bytes, done, length - done, this.#offset + done);
    this.#checksum = checksum;
    this.#offset += length;
  }

  /** Makes the frames of every process safe from a power cut. Needs no lock. */
  sync(): Promise<void> {
    return syncFile(this.#fd);
  }

  close(): void {
    closeSync(this.#fd);
  }

  /** Leaves the frame's header in the scratch buffer. NaN past the end of the file. */
  #generationAt(offset: number): number {
    const isWhole = readSync(this.#fd, this.#scratch, 0, frameHeaderBytes, offset) === frameHeaderBytes;
    return isWhole ? this.#scratch.readDoubleLE(8) : NaN;
  }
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

function decode(bytes: Buffer): Frame {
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
