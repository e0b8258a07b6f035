import {
  closeSync,
  constants,
  existsSync,
  fdatasync,
  fdatasyncSync,
  fstatSync,
  ftruncateSync,
  openSync,
  readSync,
  writeSync,
} from 'node:fs';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import { damagedLog } from '../errors.ts';
import { syncDirectoryNow } from '../files.ts';
import {
  checksumOf,
  decodeFrame,
  encodeFrame,
  frameHeaderBytes,
  generationAt,
  lengthAt,
  type LogFrame,
} from './frames.ts';

export const logFile = 'recent.wal';

/** A place between two frames, and the highest key that had been given out by then. */
export interface Position {
  readonly generation: number;
  readonly offset: number;
  readonly lastKey: number;
}

// The file starts with: checksum u32, 4 unused bytes, then the synced position as three f64. A disk writes them as one.
export const logHeaderBytes = 32;
/** The file grows by this many zeros at a time, because a sync that must also record a new size takes twice as long. */
const growthBytes = 64 * 1024;

const nowhere: Position = { generation: -1, offset: logHeaderBytes, lastKey: 0 };

/**
 * The commits since the last checkpoint. Callers hold the store's lock, unless a method says otherwise.
 *
 * Each checkpoint starts a generation, which overwrites the file from its start. After each sync, and before anything is
 * acknowledged, the header is told how far the log is on disk. A bad frame before that place is damage. One after it is
 * what a power cut left of commits that nobody was told of, and ends the log.
 */
export class WriteAheadLog {
  readonly #path: string;
  readonly #fd: number;
  readonly #scratch = Buffer.allocUnsafeSlow(frameHeaderBytes);
  #end = nowhere;
  #synced = nowhere;
  #checksum = 0;
  #fileBytes = 0;

  constructor(dir: string) {
    this.#path = join(dir, logFile);
    if (!existsSync(this.#path)) throw damagedLog(this.#path, 'is missing');
    this.#fd = openSync(this.#path, 'r+');
  }

  /** Puts an empty log on disk, in place of any from another generation. */
  static create(dir: string, generation: number, lastKey: number): void {
    const fd = openSync(join(dir, logFile), constants.O_RDWR | constants.O_CREAT, 0o600);
    try {
      // Damage can take LMDB back by one transaction, to before it knew of this log, which must then be kept.
      const header = decodeHeader(readAt(fd, 0, logHeaderBytes));
      if (header?.generation !== generation || header.offset === logHeaderBytes) {
        ftruncateSync(fd);
        writeAll(fd, encodeHeader({ generation, offset: logHeaderBytes, lastKey }), 0);
      }
      fdatasyncSync(fd);
    } finally {
      closeSync(fd);
    }
    syncDirectoryNow(dir);
  }

  /** Moves with every frame that this process reads or writes. */
  get end(): Position {
    return this.#end;
  }

  /** How far the log is known to be on disk, whichever process synced it. */
  get synced(): Position {
    return this.#synced;
  }

  /** Whether another process has written since, in this generation or a later one. Needs no lock. */
  hasUnread(): boolean {
    const { generation, offset } = this.#end;
    return this.#generationAt(offset) === generation || this.#generationAt(0) > generation;
  }

  rewind(generation: number, lastKey: number): void {
    this.#end = this.#synced = { generation, offset: logHeaderBytes, lastKey };
    this.#checksum = 0;
  }

  /** The whole frames that this process has not seen. */
  *unread(): Generator<LogFrame, void> {
    while (this.#generationAt(this.#end.offset) === this.#end.generation) {
      const length = this.#scratch.readUInt32LE(lengthAt);
      // A torn header must not make us allocate gigabytes.
      if (length > growthBytes && this.#end.offset + length > fstatSync(this.#fd).size) return;
      const bytes = readAt(this.#fd, this.#end.offset, length);
      const frame = decodeFrame(bytes, this.#checksum);
      if (!frame) return;
      this.#pass(bytes, frame);
      yield frame;
    }
  }

  /** Throws `damaged` unless the frames that have been read include all that were synced. */
  verify(): void {
    const synced = decodeHeader(readAt(this.#fd, 0, logHeaderBytes));
    const { generation, offset } = this.#end;
    if (!synced) throw damagedLog(this.#path, 'has a damaged header, or has lost it');
    if (synced.generation > generation) throw damagedLog(this.#path, 'is newer than data.mdb, which has lost writes');
    if (synced.generation < generation) {
      writeAll(this.#fd, encodeHeader(this.#synced), 0);
    } else if (synced.offset <= offset) {
      this.#synced = synced;
    } else {
      const fault = fstatSync(this.#fd).size < synced.offset ? 'has been cut short' : 'is damaged';
      const place = `it can be read up to byte ${String(offset)}, and was written up to byte ${String(synced.offset)}`;
      throw damagedLog(this.#path, `${fault}: ${place}`);
    }
  }

  /** Once this returns, the frame survives the death of the process. */
  append(frame: LogFrame): void {
    const bytes = encodeFrame(frame, this.#end.generation, this.#checksum);
    this.#growTo(this.#end.offset + bytes.length, bytes.length);
    writeAll(this.#fd, bytes, this.#end.offset);
    this.#pass(bytes, frame);
  }

  /** Writes the unsynced frames again. After a failed sync, Linux keeps them readable, but a later sync passes them over. */
  rewriteUnsynced(): void {
    const { offset } = this.#synced;
    writeAll(this.#fd, readAt(this.#fd, offset, this.#end.offset - offset), offset);
  }

  /** Makes the frames of every process safe from a power cut. Needs no lock. */
  sync(): Promise<void> {
    return new Promise((resolve, reject) => {
      fdatasync(this.#fd, (error) => {
        if (error) reject(error);
        else resolve();
      });
    });
  }

  /** `position` was the end when a sync began that has now succeeded. */
  markSynced(position: Position): void {
    if (reaches(this.#synced, position)) return;
    writeAll(this.#fd, encodeHeader(position), 0);
    this.#synced = position;
  }

  close(): void {
    closeSync(this.#fd);
  }

  #pass(bytes: Buffer, { lastKey }: LogFrame): void {
    this.#checksum = checksumOf(bytes);
    this.#end = { generation: this.#end.generation, offset: this.#end.offset + bytes.length, lastKey };
  }

  #growTo(end: number, frameBytes: number): void {
    if (end <= this.#fileBytes || frameBytes >= growthBytes) return;
    this.#fileBytes = fstatSync(this.#fd).size;
    if (end > this.#fileBytes) writeAll(this.#fd, Buffer.alloc(growthBytes), this.#fileBytes);
  }

  /** Leaves the header of the frame, or at 0 of the file, in the scratch buffer. NaN past the end of the file. */
  #generationAt(offset: number): number {
    const isWhole = readSync(this.#fd, this.#scratch, 0, frameHeaderBytes, offset) === frameHeaderBytes;
    return isWhole ? this.#scratch.readDoubleLE(generationAt) : NaN;
  }
}

/** Whether `position` is at or past `goal`. */
export function reaches(position: Position, goal: Position): boolean {
  return position.generation === goal.generation
    ? position.offset >= goal.offset
    : position.generation > goal.generation;
}

function encodeHeader({ generation, offset, lastKey }: Position): Buffer {
  const header = Buffer.alloc(logHeaderBytes);
  header.writeDoubleLE(generation, generationAt);
  header.writeDoubleLE(offset, 16);
  header.writeDoubleLE(lastKey, 24);
  header.writeUInt32LE(crc32(header.subarray(4)), 0);
  return header;
}

function decodeHeader(header: Buffer): Position | undefined {
  if (header.length < logHeaderBytes || crc32(header.subarray(4)) !== header.readUInt32LE(0)) return undefined;
  return {
    generation: header.readDoubleLE(generationAt),
    offset: header.readDoubleLE(16),
    lastKey: header.readDoubleLE(24),
  };
}

/** Fewer bytes, if the file ends first. */
function readAt(fd: number, offset: number, length: number): Buffer {
  const bytes = Buffer.allocUnsafe(length);
  return bytes.subarray(0, readSync(fd, bytes, 0, length, offset));
}

function writeAll(fd: number, bytes: Uint8Array, offset: number): void {
  for (let done = 0; done < bytes.length;) done += writeSync(fd, bytes, done, bytes.length - done, offset + done);
}
