import { closeSync, openSync, readSync } from 'node:fs';
import { damagedPage } from '../errors.ts';
import { isKnownLayout, noPage, pageSizeAt, readMeta, treesAt } from './lmdb-files.ts';

// A meta page has its transaction's number, and for each tree: flags u16 at 4, depth u16 at 6, entries at 32, root at 40.
const lastPageAt = 144;
const transactionAt = 152;
// A page starts with: its number u64, its transaction u64, 2 unused bytes, its kind u16, the bounds of its free space u16.
const pageHeaderBytes = 24;
const kinds = { branch: 1, leaf: 2, overflow: 4 };
// A node is: the value's length u32 and flags u16 (in a branch, a page's number), the key's length u16, the key, the value.
const nodeHeaderBytes = 8;
/** Stands for a long value: its first page u64, its transaction u64, its number of pages u64. */
const overflowBytes = 24;

/** Keeps opening a store of any size quick. The pages nearest the root come first. */
const maxPages = 20_000;

/**
 * Throws `damaged` if the pages of LMDB's trees do not fit together. LMDB follows their pointers unchecked, so it would
 * skip entries, hang, or end the process with a signal. The caller holds the store's lock.
 */
export function checkPages(path: string): void {
  if (!isKnownLayout) return;
  const fd = openSync(path, 'r');
  try {
    const first = readMeta(path, fd, 0);
    const second = readMeta(path, fd, first.readUInt32LE(pageSizeAt));
    const meta = u64(second, transactionAt) > u64(first, transactionAt) ? second : first;
    for (const at of treesAt) new Walk(path, fd, meta).checkTree(at);
  } finally {
    closeSync(fd);
  }
}

class Walk {
  readonly #path: string;
  readonly #fd: number;
  readonly #meta: Buffer;
  readonly #page: Buffer;
  readonly #overflowHeader = Buffer.alloc(pageHeaderBytes);
  readonly #seen = new Set<number>();

  constructor(path: string, fd: number, meta: Buffer) {
    this.#path = path;
    this.#fd = fd;
    this.#meta = meta;
    this.#page = Buffer.alloc(meta.readUInt32LE(pageSizeAt));
  }

  checkTree(at: number): void {
    const meta = this.#meta;
    let level = meta.readBigUInt64LE(at + 40) === noPage ? [] : [u64(meta, at + 40)];
    let entries = 0;
    for (let depth = meta.readUInt16LE(at + 6); level.length > 0; depth--) {
      const below: number[] = [];
      for (const number of level) {
        if (this.#seen.size >= maxPages) return;
        this.#read(number, depth === 1 ? kinds.leaf : kinds.branch, this.#page);
        if (depth === 1) entries += this.#checkNodes(number);
        else this.#checkNodes(number, below);
      }
      level = below;
    }
    if (entries !== u64(meta, at + 32)) throw this.#damageIn(0);
  }

  /** The nodes must fill the end of the page exactly. Returns how many there are, and adds a branch's to `children`. */
  #checkNodes(number: number, children?: number[]): number {
    const page = this.#page;
    const [lower, upper] = [page.readUInt16LE(20), page.readUInt16LE(22)];
    let at = pageHeaderBytes + upper;
    if (lower % 2 !== 0 || lower > upper || at > page.length) throw this.#damageIn(number);
    const starts = new Uint16Array(page.buffer, page.byteOffset + pageHeaderBytes, lower / 2).sort();
    for (const start of starts) {
      if (pageHeaderBytes + start !== at || at + nodeHeaderBytes > page.length) throw this.#damageIn(number);
      children?.push(page.readUIntLE(at, 6));
      const valueAt = at + nodeHeaderBytes + page.readUInt16LE(at + 6);
      const end = valueAt + (children ? 0 : this.#valueBytes(at, valueAt));
      at = end + (end % 2);
    }
    if (at !== page.length) throw this.#damageIn(number);
    return starts.length;
  }

  /** What a leaf's value takes of its page. NaN if its node makes no sense. */
  #valueBytes(nodeAt: number, valueAt: number): number {
    const page = this.#page;
    const [length, flags] = [page.readUInt32LE(nodeAt), page.readUInt16LE(nodeAt + 4)];
    if (flags === 0) return length;
    if (flags !== 1 || valueAt + overflowBytes > page.length) return NaN;
    this.#read(u64(page, valueAt), kinds.overflow, this.#overflowHeader);
    const pages = this.#overflowHeader.readUInt32LE(20);
    const fits = pages === u64(page, valueAt + 16) && pageHeaderBytes + length <= pages * page.length;
    return fits && u64(page, valueAt + 8) <= u64(this.#meta, transactionAt) ? overflowBytes : NaN;
  }

  #read(number: number, kind: number, into: Buffer): void {
    const isSound =
      number <= u64(this.#meta, lastPageAt) &&
      !this.#seen.has(number) &&
      readSync(this.#fd, into, 0, into.length, number * this.#page.length) === into.length &&
      u64(into, 0) === number &&
      u64(into, 8) <= u64(this.#meta, transactionAt) &&
      into.readUInt8(18) === kind;
    if (!isSound) throw this.#damageIn(number);
    this.#seen.add(number);
  }

  #damageIn(number: number): Error {
    return damagedPage(this.#path, number * this.#page.length);
  }
}

function u64(bytes: Buffer, at: number): number {
  return bytes.readUInt32LE(at) + bytes.readUInt32LE(at + 4) * 2 ** 32;
}
