// What a person asks of the cache: how much it holds, and to be rid of it.
import { isEngineError } from '@spillway/engine';
import { CacheLog, unlessFull } from './cache-log.ts';
import type { CacheStore } from './cache-store.ts';
import { KeyIndex, printBytes } from './key-index.ts';
import { Ledger } from './ledger.ts';
import { bytesOf } from './records.ts';

export interface CacheContents {
  readonly entries: number;
  readonly bytes: number;
  readonly lastUsedAt: number;
}

/** A key that was stored twice counts once, and a segment that has expired not at all. */
export async function contentsOf(store: CacheStore, node: string): Promise<CacheContents> {
  const log = new CacheLog(store, node, () => new Ledger());
  await log.catchUp();
  const now = store.clock.date();
  const live = new Map([...log.ledger.segments].filter(([, { expiresAt }]) => expiresAt > now));
  const keys = new KeyIndex();
  for await (const { record } of live.size > 0 ? log.records() : []) {
    if (record?.type !== 'added' || !live.has(record.id)) continue;
    for (let offset = 0; offset < record.prints.length; offset += printBytes) keys.set(record.prints, offset, 0);
  }
  const segments = [...live.values()];
  const lastUsedAt = segments.reduce((last, { usedAt }) => Math.max(last, usedAt), 0);
  return { entries: keys.size, bytes: bytesOf(segments), lastUsedAt };
}

/** It also works in a store that is full, and on a log that is damaged. */
export async function clearNode(store: CacheStore, node: string): Promise<void> {
  const log = new CacheLog(store, node, () => new Ledger());
  const ledger = new Ledger();
  const marker = await log.append({ type: 'cleared' }).catch(unlessFull);
  let upTo: number | undefined;
  try {
    for await (const read of log.records()) {
      if (read.sequence === marker) break;
      ledger.apply(read);
    }
    if (marker !== undefined) upTo = ledger.sequence;
  } catch (error) {
    if (!isEngineError(error, 'damaged')) throw error;
  }
  await log.removeBlobs([...ledger.segments.values(), ...ledger.cleared]);
  if (upTo !== 0) await log.removeRecords(upTo);
}
