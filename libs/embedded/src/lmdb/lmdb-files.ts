import { closeSync, constants, fstatSync, openSync, readSync, statfsSync, statSync } from 'node:fs';
import { endianness } from 'node:os';
import { dirname } from 'node:path';
import { damagedData } from '../errors.ts';

// Offsets in an LMDB meta page on a 64-bit, little-endian machine.
const magicAt = 24;
const versionAt = 28;
export const pageSizeAt = 48;
export const treesAt = [48, 96];
const metaBytes = 160;
export const noPage = 0xffff_ffff_ffff_ffffn;

export const isKnownLayout = endianness() === 'LE' && process.arch.endsWith('64');

const newStoreBytes = 128 * 1024;

/**
 * Throws if the file is not LMDB's, or has been cut short. LMDB maps the file and trusts it, so it would answer either
 * with a signal that ends the process.
 */
export function checkDataFile(path: string): void {
  const fd = openSync(path, constants.O_RDWR | constants.O_CREAT, 0o600);
  try {
    if (!isKnownLayout || fstatSync(fd).size === 0) return;
    const first = readMeta(path, fd, 0);
    const pageSize = first.readUInt32LE(pageSizeAt);
    const metas = [first, readMeta(path, fd, pageSize)];
    // Measured last, because another process may be adding pages.
    const pages = BigInt(Math.floor(fstatSync(fd).size / pageSize));
    if (
      !metas.every(
        (meta) => meta.readUInt32LE(pageSizeAt) === pageSize && treesAt.every((at) => treeFits(meta, at, pages)),
      )
    ) {
      throw damagedData(path, 'has been cut short, or its first pages are damaged');
    }
  } finally {
    closeSync(fd);
  }
}

/** Makes the lock file private. Throws if the disk has no room for it: LMDB fills it through a map, and would get SIGBUS. */
export function prepareLockFile(path: string): void {
  const existing = statSync(path, { throwIfNoEntry: false });
  // Closing a lock file that LMDB has open would drop this process's locks on it.
  if (!existing) closeSync(openSync(path, 'a', 0o600));
  if (existing?.blocks) return;
  const disk = statfsSync(dirname(path));
  if (disk.blocks > 0 && disk.bavail * disk.bsize < newStoreBytes) {
    throw Object.assign(new Error('no space left on device'), { code: 'ENOSPC' });
  }
}

export function readMeta(path: string, fd: number, position: number): Buffer {
  const meta = Buffer.alloc(metaBytes);
  const whole = readSync(fd, meta, 0, metaBytes, position) === metaBytes;
  const marked = meta.readUInt32LE(magicAt) === 0xbeefc0de && meta.readUInt16LE(versionAt) === 2;
  if (!whole || !marked || meta.readUInt32LE(pageSizeAt) < 512) {
    throw damagedData(path, `is damaged at byte ${String(position)}, or is not a Spillway store`);
  }
  return meta;
}

function treeFits(meta: Buffer, at: number, pages: bigint): boolean {
  const used = meta.readBigUInt64LE(at + 8) + meta.readBigUInt64LE(at + 16) + meta.readBigUInt64LE(at + 24);
  const root = meta.readBigUInt64LE(at + 40);
  return root === noPage || (root < pages && used <= pages);
}
