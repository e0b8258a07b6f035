import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileLayout, type FileUpgrade, type UpgradedFiles } from '@spillway/embedded';
import type { EngineError } from '@spillway/engine';

const { encodeKey, formatKey, numberAt, numberOf, packNumbers, packEnvelope, unpackEnvelope } = fileLayout;
const { checksumOf, decodeFrame, frameHeaderBytes, generationAt, lengthAt } = fileLayout;
const { damagedLog, logFile, requireFormat } = fileLayout;

/** Exists during an upgrade, and holds the first key whose value has no checksum yet. */
const progressKey = encodeKey('', 2);
/** The keys of buckets lie between these two. */
const [firstKey, endKey] = [Buffer.of(0, 1), Buffer.of(0xff)];
/** LMDB holds a transaction's pages in memory, and in the file beside those that they replace. */
const stepBytes = 4 * 1024 * 1024;

/** Converts the files of an embedded store of format 1, whose values have no checksums and whose log has no header. */
export const fileUpgrade: FileUpgrade = { begin, step };

/** Moves the log's content into LMDB. */
function begin({ db, base, dir }: UpgradedFiles, onDamage: (error: EngineError) => void): void {
  // Format 1 has its whole checkpoint record here.
  const record = db.getBinary(formatKey) as Buffer;
  requireFormat(numberAt(record, 0), 1);
  const generation = numberAt(record, 1);
  let totals = { lastKey: numberAt(record, 2), usedBytes: numberAt(record, 3) };

  // A process of 0.1 that is already running does not look at the format again. Only a missing record stops it.
  db.removeSync(formatKey);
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

/** Adds checksums to the next few values. */
function step({ db, base }: UpgradedFiles): boolean {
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
  const checkpoint = base.checkpoint();
  let { usedBytes } = checkpoint;
  for (const { key, value } of entries) {
    const stored = isReturnedMessage(key) ? dueNow(value) : value;
    base.tree.put(key, stored);
    usedBytes += stored.length - value.length;
  }
  base.setCheckpoint({ ...checkpoint, usedBytes });
  if (next) db.putSync(progressKey, next);
  else db.removeSync(progressKey);
  return true;
}

function isReturnedMessage(key: Buffer): boolean {
  return key.toString('latin1', 2, 3) === 'r' && numberOf(key) > 0;
}

/** Format 1 kept each delayed batch as a returned message, which slows its queue. The worker that gets one now parks it. */
function dueNow(value: Uint8Array): Uint8Array {
  return packEnvelope({ ...unpackEnvelope(value), number: 0, name: '0' });
}
