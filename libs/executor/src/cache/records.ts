// A node's cache is a log of these records. Its entries are in segments, which never change and are removed whole.
import { digest } from '@spillway/values';

/** A segment of entries. Its pages are the pieces of a blob, unless it is so small that its one page is here. */
export interface Added {
  readonly type: 'added';
  readonly id: string;
  /** A digest of the node's `version`. */
  readonly version: string;
  readonly usedAt: number;
  /** When its last entry expires. */
  readonly expiresAt: number;
  /** Of each page: how many entries it has, and how many bytes. */
  readonly counts: readonly number[];
  readonly sizes: readonly number[];
  /** The print of each entry, laid end to end. */
  readonly prints: Buffer;
  readonly page?: Uint8Array | undefined;
  /** Set if its entries come from earlier records: the sequence of one of those. */
  readonly copiedFrom?: number | undefined;
  /** The segments that were merged to make it. */
  readonly replaces?: readonly string[] | undefined;
}

export type CacheRecord =
  | Added
  | { readonly type: 'used'; readonly dates: readonly (readonly [id: string, date: number])[] }
  | { readonly type: 'dropped'; readonly ids: readonly string[] }
  /** Drops every segment before it, and every later copy of one. */
  | { readonly type: 'cleared' }
  /** Says that a process takes a turn to tidy the log, so that others do not. */
  | { readonly type: 'tidying'; readonly at: number }
  /** Ends that turn. With `isRewritten`, the log now holds little but the records of its segments. */
  | { readonly type: 'tidied'; readonly isRewritten: boolean };

export interface ReadRecord {
  /** Undefined if it is damaged, or of a newer format. */
  readonly record: CacheRecord | undefined;
  readonly sequence: number;
  readonly bytes: number;
}

export interface Segment {
  readonly id: string;
  readonly entries: number;
  /** Of its record, and of its blob, which is 0 if it has none. */
  readonly recordBytes: number;
  readonly blobBytes: number;
  readonly expiresAt: number;
  /** Of its record. */
  sequence: number;
  usedAt: number;
}

/** The key of a node may be longer than the name of a log. */
export function logOf(node: string): string {
  return `cache/${digest(node)}`;
}

/** A blob is removed by its owner, so each segment has an owner of its own. */
export function ownerOf(segment: string): string {
  return `cache/${segment}`;
}

export const blobName = 'pages';

export function sum(numbers: readonly number[]): number {
  return numbers.reduce((total, number) => total + number, 0);
}

export function bytesOf(segments: readonly Segment[]): number {
  return sum(segments.map(({ recordBytes, blobBytes }) => recordBytes + blobBytes));
}

/** The first is the first to go. */
export function byLastUse(a: Segment, b: Segment): number {
  return a.usedAt - b.usedAt || a.sequence - b.sequence;
}
