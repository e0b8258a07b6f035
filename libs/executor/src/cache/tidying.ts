// Keeps a node's log in proportion to what it holds. Two processes that tidy one log at once only repeat each other's work.
import { addTo } from '@spillway/base';
import { withoutChecksum } from '@spillway/engine';
import { mostIdsInRecord, mostInSegment, unlessFull, type CacheLog } from './cache-log.ts';
import type { Ledger } from './ledger.ts';
import { entriesIn } from './pages.ts';
import { byLastUse, bytesOf, sum, type Added, type Segment } from './records.ts';

/** For one node. Each worker that runs it has an index of its entries in memory, in which a page's number has 22 bits. */
const most = { entries: 10_000_000, bytes: 40 * 1024 ** 3 };
const mostSmallSegments = 256;
const mergedBytes = 256 * 1024;
const leastWasteBytes = 64 * 1024;
/** A rewrite removes what it has copied in this many steps, so that it needs little room. */
const rewriteSteps = 32;

export function isUntidy(ledger: Ledger): boolean {
  return isOverLimit(ledger, 1) || ledger.live.small > mostSmallSegments || isWasteful(ledger);
}

function isOverLimit({ live }: Pick<Ledger, 'live'>, share: number): boolean {
  return live.entries > share * most.entries || live.blobBytes > share * most.bytes;
}

function isWasteful({ logBytes, live }: Ledger): boolean {
  return logBytes > 2 * live.recordBytes + leastWasteBytes;
}

/** Does nothing if another process is at it. */
export async function tidy(log: CacheLog): Promise<void> {
  const at = log.store.clock.date();
  if (log.ledger.isBeingTidied(at)) return;
  const turn = await log.append({ type: 'tidying', at });
  await log.catchUp();
  if (log.ledger.turn.sequence !== turn) return;
  if (isOverLimit(log.ledger, 1)) await trim(log);
  if (log.ledger.live.small > mostSmallSegments) await mergeSmallSegments(log);
  await log.catchUp();
  if (isWasteful(log.ledger)) await rewrite(log);
  else await log.append({ type: 'tidied', isRewritten: false });
  await log.catchUp();
}

/** Removes the segments, and gives their room back. */
export async function evict(log: CacheLog, segments: readonly Segment[]): Promise<void> {
  await log.drop(segments);
  await log.catchUp();
  if (segments.some(({ blobBytes }) => blobBytes === 0) || isWasteful(log.ledger))
    await rewrite(log, new Set(segments.map(({ id }) => id)));
}

async function trim(log: CacheLog): Promise<void> {
  const live = { ...log.ledger.live };
  const oldest: Segment[] = [];
  for (const segment of [...log.ledger.segments.values()].sort(byLastUse)) {
    if (!isOverLimit({ live }, 0.9)) break;
    oldest.push(segment);
    live.entries -= segment.entries;
    live.blobBytes -= segment.blobBytes;
  }
  const limit = `${most.entries.toLocaleString('en')} entries or ${most.bytes / 1024 ** 3} GB`;
  log.store.logger.warn({}, `The cache of ${log.node} has passed ${limit}, so its least recently used entries go.`);
  await log.drop(oldest);
}

/** The records of the segments that are still wanted, from after one sequence up to the ledger's last. */
async function* liveRecords(log: CacheLog, after: number): AsyncGenerator<{ record: Added; segment: Segment }> {
  const { segments, sequence: last } = log.ledger;
  for await (const { record, sequence } of log.records(after)) {
    if (sequence > last) return;
    if (record?.type !== 'added') continue;
    const segment = segments.get(record.id);
    if (segment?.sequence === sequence) yield { record, segment };
  }
}

async function mergeSmallSegments(log: CacheLog): Promise<void> {
  const { ledger, store } = log;
  const small = [...ledger.segments.values()].filter(({ blobBytes }) => blobBytes === 0);
  const first = small.reduce((least, { sequence }) => Math.min(least, sequence), Infinity);
  const byVersion = new Map<string, { segment: Segment; entries: Buffer[] }[]>();
  const merge = async (version: string): Promise<void> => {
    const parts = byVersion.get(version) ?? [];
    const greatest = (field: 'usedAt' | 'expiresAt' | 'sequence'): number =>
      Math.max(...parts.map(({ segment }) => segment[field]));
    const [usedAt, expiresAt, copiedFrom] = [greatest('usedAt'), greatest('expiresAt'), greatest('sequence')];
    const replaces = parts.map(({ segment }) => segment.id);
    byVersion.delete(version);
    await log.add(
      parts.flatMap(({ entries }) => entries),
      { version, usedAt, expiresAt, copiedFrom, replaces },
    );
  };
  const useless: Segment[] = [];
  for await (const { record, segment } of liveRecords(log, first - 1)) {
    if (!record.page) continue;
    const page = withoutChecksum(record.page) as Buffer | undefined;
    if (!page || segment.expiresAt <= store.clock.date()) {
      useless.push(segment);
      continue;
    }
    const merged = [...(byVersion.get(record.version) ?? []).map((part) => part.segment), segment];
    const isFull = bytesOf(merged) > mergedBytes || sum(merged.map(({ entries }) => entries)) > mostInSegment.entries;
    if (isFull || merged.length > mostIdsInRecord) await merge(record.version);
    addTo(byVersion, record.version, { segment, entries: entriesIn(page) });
  }
  for (const version of [...byVersion.keys()]) await merge(version);
  await log.drop(useless);
}

/** Only the start of a log can be removed, so what is still wanted is first copied to its end. */
async function rewrite(log: CacheLog, unwanted: ReadonlySet<string> = new Set()): Promise<void> {
  const { sequence: last, cleared, logBytes } = log.ledger;
  await log.removeBlobs(cleared.splice(0));
  let copiedBytes = 0;
  for await (const { record, segment } of liveRecords(log, 0)) {
    const { id, sequence, usedAt, recordBytes } = segment;
    if (sequence > last) break;
    if (unwanted.has(id)) continue;
    const copy = (): Promise<number | undefined> =>
      log.append({ ...record, usedAt, copiedFrom: sequence, replaces: undefined }).catch(unlessFull);
    const isCopied = (await copy()) !== undefined;
    if (isCopied && (copiedBytes += recordBytes) < logBytes / rewriteSteps) continue;
    await log.removeRecords(sequence);
    copiedBytes = 0;
    // In a full store the record has to go before its copy has room, and the segment is given up if it still has none.
    if (!isCopied && (await copy()) === undefined) await log.drop([segment]);
  }
  if (last > 0) await log.removeRecords(last);
  await log.append({ type: 'tidied', isRewritten: true }).catch(unlessFull);
}
