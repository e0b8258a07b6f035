// An entry is a key, the date on which it was made, and an encoded result. A page is the unit of reading: the bounds of its
// entries, the entries, and a checksum.
import { checksumBytes, endWithChecksum } from '@spillway/engine';
import { decode, encodeForNow } from '@spillway/values';
import { keyBytes } from './keys.ts';

/** Small enough that rows in any order read little besides their own results. A larger entry has a page to itself. */
const pageBytes = 32 * 1024;
export const mostInPage = 1024;
const headBytes = keyBytes + 8;
/** MessagePack has no use for this byte. Here it starts a number, which is then read with no decoder. */
const numberMark = 0xc1;

/** `result` is a value that `copy` has given. */
export function entryOf(keys: Buffer, at: number, date: number, result: unknown): Buffer {
  const encoded = typeof result === 'number' ? undefined : encodeForNow(result);
  const entry = Buffer.allocUnsafe(headBytes + (encoded?.length ?? 9));
  for (let byte = 0; byte < keyBytes; byte++) entry[byte] = keys[at * keyBytes + byte] as number;
  entry.writeDoubleLE(date, keyBytes);
  if (encoded) entry.set(encoded, headBytes);
  else entry.writeDoubleLE(result as number, entry.writeUInt8(numberMark, headBytes));
  return entry;
}

/** Cuts items into runs, each within both limits unless it has only one item. */
export function inRuns(items: readonly Buffer[], mostBytes: number, mostItems: number): Buffer[][] {
  const runs: Buffer[][] = [];
  let bytes = 0;
  for (const item of items) {
    const run = runs.at(-1);
    if (run && run.length < mostItems && (bytes += item.length) <= mostBytes) run.push(item);
    else {
      runs.push([item]);
      bytes = item.length;
    }
  }
  return runs;
}

export function pagesOf(entries: readonly Buffer[]): { readonly count: number; readonly bytes: Uint8Array }[] {
  return inRuns(entries, pageBytes, mostInPage).map((own) => {
    const bounds = Buffer.allocUnsafe(4 * (own.length + 1));
    let end = bounds.length;
    bounds.writeUInt32LE(end, 0);
    own.forEach((entry, slot) => bounds.writeUInt32LE((end += entry.length), 4 * (slot + 1)));
    return { count: own.length, bytes: endWithChecksum(Buffer.concat([bounds, ...own], end + checksumBytes)) };
  });
}

export function entriesIn(page: Buffer): Buffer[] {
  const count = page.readUInt32LE(0) / 4 - 1;
  return Array.from({ length: count }, (_, slot) => page.subarray(startOf(page, slot), startOf(page, slot + 1)));
}

/** Whether the entry in a slot has the key at a place in `keys`, and was made after a date. */
export function holds(page: Buffer, slot: number, keys: Buffer, at: number, madeAfter: number): boolean {
  const start = startOf(page, slot);
  for (let byte = 0; byte < keyBytes; byte++) if (page[start + byte] !== keys[at * keyBytes + byte]) return false;
  return page.readDoubleLE(start + keyBytes) > madeAfter;
}

/** The caller's own copy. */
export function resultIn(page: Buffer, slot: number): unknown {
  const start = startOf(page, slot) + headBytes;
  return page[start] === numberMark
    ? page.readDoubleLE(start + 1)
    : decode(page.subarray(start, startOf(page, slot + 1)));
}

function startOf(page: Buffer, slot: number): number {
  return page.readUInt32LE(4 * slot);
}
