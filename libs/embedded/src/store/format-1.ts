import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { EngineError } from '@spillway/engine';
import { requireFormat, type Base } from '../lmdb/base.ts';
import { damagedLog } from '../errors.ts';
import { numberAt, packNumbers } from './fields.ts';
import { checksumOf, decodeFrame, frameHeaderBytes, generationAt, lengthAt } from '../log/frames.ts';
import { encodeKey } from './keys.ts';
import type { Lmdb } from '../lmdb/open-lmdb.ts';
import { logFile } from '../log/write-ahead-log.ts';

/** Where format 1, that of Spillway 0.1, has its checkpoint record, which starts with the format's number. */
export const oldCheckpointKey = encodeKey('', 0);

/** Exists during an upgrade, and holds the first key whose value has no checksum yet. */
const progressKey = encodeKey('', 2);
/** The keys of buckets lie between these two. */
const [firstKey, endKey] = [Buffer.of(0, 1), Buffer.of(0xff)];
/** LMDB holds a transaction's pages in memory, and in the file beside those that they replace. */
const stepBytes = 4 * 1024 * 1024;

/**
 * Begins to bring a store of format 1, whose values have no checksums and whose log has no header, to the present one. It
 * only writes to LMDB's open transaction, so an interruption changes nothing. It goes on if `onDamage` returns.
 */
export function beginUpgrade(db: Lmdb, base: Base, dir: string, onDamage: (error: EngineError) => void): void {
  const record = db.getBinary(oldCheckpointKey);
  if (!record) throw new Error('it holds the database of another program, or its data.mdb is damaged');
  requireFormat(numberAt(record, 0), 1);
  const generation = numberAt(record, 1);
  let totals = { lastKey: numberAt(record, 2), usedBytes: numberAt(record, 3) };

  // A process of 0.1 that is already running does not look at the format again. Only a missing record stops it.
  db.removeSync(oldCheckpointKey);
  db.putSync(progressKey, firstKey);

  const path = join(dir, logFile);
  if (!existsSync(path) && totals.lastKey > 0) onDamage(damagedLog(path, 'is missing'));
  const log = existsSync(path) ? readFileSync(path) : Buffer.alloc(0);
  let offset = 0;
  for (let previous = 0; offset + frameHeaderBytes <= log.length;) {
    const bytes = log.subarray(offset, offset + log.readUInt32LE(offset + lengthAt));
    const frame = decodeFrame(bytes, previous);
    if (!frame || bytes.readDoubleLE(generationAt) !== generation) break;
    for (const { bucket, key, change } of frame.writes) {
      if (change) db.putSync(encodeKey(bucket, key), change);
      else db.removeSync(encodeKey(bucket, key));
    }
    totals = { lastKey: frame.lastKey, usedBytes: frame.usedBytes };
    previous = checksumOf(bytes);
    offset += bytes.length;
  }
  // This log does not say how far it was synced. The sign of damage is a later frame of the same generation.
  if (log.includes(packNumbers(generation), offset + frameHeaderBytes)) {
    onDamage(damagedLog(path, `is damaged: it can be read up to byte ${String(offset)}, and has commits after that`));
  }
  base.tree.addBounds();
  base.setCheckpoint({ generation: generation + 1, ...totals, hasLog: false });
}

/** Adds checksums to the next few values, in LMDB's open transaction. Returns false if no upgrade is under way. */
export function continueUpgrade(db: Lmdb, base: Base): boolean {
  const start = db.getBinary(progressKey);
  if (!start) return false;
  const entries: { key: Buffer; value: Uint8Array }[] = [];
  let next: Buffer | undefined;
  let bytes = 0;
  for (const entry of db.getRange({ start, end: endKey })) {
    if (bytes >= stepBytes) {
      next = entry.key;
      break;
    }
    entries.push(entry);
    bytes += entry.key.length + entry.value.length;
  }
  for (const { key, value } of entries) base.tree.put(key, value);
  if (next) db.putSync(progressKey, next);
  else db.removeSync(progressKey);
  return true;
}
