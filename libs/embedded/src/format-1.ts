import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { EngineError } from '@spillway/protocol';
import { requireFormat, type Base } from './base.ts';
import { damagedLog } from './errors.ts';
import { numberAt, packNumbers } from './fields.ts';
import { checksumOf, decodeFrame, frameHeaderBytes, generationAt, lengthAt } from './frames.ts';
import { encodeKey } from './keys.ts';
import type { Lmdb } from './open-lmdb.ts';
import { logFile } from './write-ahead-log.ts';

/** Where format 1, that of Spillway 0.1, has its checkpoint record, which starts with the format's number. */
export const oldCheckpointKey = encodeKey('', 0);

/**
 * Brings a store of format 1, whose values have no checksums and whose log has no header, to the present one. It only
 * writes to LMDB's open transaction, so an interruption changes nothing. It goes on if `onDamage` returns.
 */
export function upgrade(db: Lmdb, base: Base, dir: string, onDamage: (error: EngineError) => void): void {
  const record = db.getBinary(oldCheckpointKey);
  if (!record) throw new Error('it holds the database of another program, or its data.mdb is damaged');
  requireFormat(numberAt(record, 0), 1);
  const generation = numberAt(record, 1);
  let totals = { lastKey: numberAt(record, 2), usedBytes: numberAt(record, 3) };

  // A process of 0.1 that is already running does not look at the format again. Only a missing record stops it.
  db.removeSync(oldCheckpointKey);
  addChecksums(db, base);

  const path = join(dir, logFile);
  if (!existsSync(path) && totals.lastKey > 0) onDamage(damagedLog(path, 'is missing'));
  const log = existsSync(path) ? readFileSync(path) : Buffer.alloc(0);
  let offset = 0;
  for (let previous = 0; offset + frameHeaderBytes <= log.length;) {
    const bytes = log.subarray(offset, offset + log.readUInt32LE(offset + lengthAt));
    const frame = decodeFrame(bytes, previous);
    if (!frame || bytes.readDoubleLE(generationAt) !== generation) break;
    for (const { bucket, key, change } of frame.writes) base.set(bucket, key, change);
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

function addChecksums(db: Lmdb, base: Base): void {
  for (let keys = [...db.getKeys({ limit: 1000 })]; keys.length > 0;) {
    for (const key of keys) base.tree.put(key, db.getBinary(key) as Buffer);
    keys = [...db.getKeys({ start: keys.at(-1) as Buffer, exclusiveStart: true, limit: 1000 })];
  }
}
