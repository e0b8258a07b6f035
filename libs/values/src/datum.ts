import { andThen, type Eventually } from '@spillway/base';
import { decode, encodeForNow } from './codec.ts';
import { copy } from './copy.ts';
import { chunksUnder, loadTables, rowsInAll } from './tables/load.ts';
import type { Patch } from './tables/patch.ts';
import { weigh } from './weigh.ts';

export interface BlobAddress {
  readonly owner: string;
  readonly name: string;
}

/** Where a datum is in a blob, which it may share with others. */
export interface DatumAddress extends BlobAddress {
  readonly from: number;
  readonly to: number;
}

export interface BlobReader {
  /** The decoded datum, shared between callers. `isInPart` says that its other rows will likely be asked for soon. */
  read(address: DatumAddress, isInPart: boolean): Eventually<unknown>;
  /** The bytes of the datum, which must not be changed. */
  bytesOf(address: DatumAddress): Eventually<Uint8Array>;
  /** Brings the blob into memory, undecoded. */
  fetch(address: BlobAddress): Eventually<unknown>;
}

/** A datum in a record or a message: its bytes, where they are, or, if it is small, itself in a list of one. */
export type DatumContent = Uint8Array | DatumAddress | readonly [unknown];

export function isAddress(content: DatumContent): content is DatumAddress {
  return !Array.isArray(content) && !(content instanceof Uint8Array);
}

/** Up to about this many bytes, encoding a value with its message costs less than encoding it once on its own. */
export const smallBytes = 1024;

export interface Slice {
  readonly datum: Datum;
  readonly from: number;
  readonly to: number;
}

/** About how many bytes the rows of a slice take, as their share of its chunk. It loads nothing. */
export function sizeOfSlice({ datum, from, to }: Slice): number {
  return from === to ? 0 : (datum.size * (to - from)) / datum.rows;
}

const absent = Symbol('absent');

/** One immutable value, chunk of rows or chunk of a table: decoded, encoded or left in a blob. */
export class Datum {
  /** Its number in the journal of its run; 0 until it is recorded there. */
  id = 0;
  private bytes: Uint8Array | undefined;
  declare private baseSize?: number;
  declare private knownDepth?: number;
  private stored: { readonly address: DatumAddress; readonly reader: BlobReader } | undefined;

  private constructor(
    /** Its length if it is an array, otherwise -1. */
    readonly rows: number,
    private data: unknown,
    private weight?: number,
    /** Set if it is a table: the rows that it is a patch on, or none if it holds all its cells itself. */
    readonly base?: readonly Slice[],
  ) {}

  /** Takes over `data`, which nobody may change afterwards. A caller that has weighed it passes the `weight`. */
  static of(data: unknown, weight?: number): Datum {
    return new Datum(Array.isArray(data) ? data.length : -1, data, weight);
  }

  /** With `base`, which has as many rows, `table` is a patch on those. */
  static ofTable(table: Patch, base: readonly Slice[] = []): Datum {
    return new Datum(table.count, table, undefined, base);
  }

  static fromBytes(bytes: Uint8Array, rows: number, base?: readonly Slice[]): Datum {
    const datum = new Datum(rows, absent, undefined, base);
    datum.bytes = bytes;
    return datum;
  }

  static fromBlob(address: DatumAddress, rows: number, reader: BlobReader, base?: readonly Slice[]): Datum {
    const datum = new Datum(rows, absent, undefined, base);
    datum.moveTo(address, reader);
    return datum;
  }

  /** Where it is, if it is not in memory. */
  get blob(): DatumAddress | undefined {
    return this.stored?.address;
  }

  /** How many patches lie on each other in it, at most. */
  get depth(): number {
    if (!this.base?.length) return 0;
    return (this.knownDepth ??= 1 + this.base.reduce((most, { datum }) => Math.max(most, datum.depth), 0));
  }

  /** Whether it can be loaded without waiting. */
  get isInMemory(): boolean {
    return !this.stored && (!this.base || chunksUnder(this.base).every(({ stored }) => !stored));
  }

  /** In bytes, with its base: exact once it is encoded or in a blob, and until then an estimate. It loads nothing. */
  get size(): number {
    if (!this.base?.length) return this.ownSize;
    return this.ownSize + (this.baseSize ??= this.base.reduce((total, slice) => total + sizeOfSlice(slice), 0));
  }

  private get ownSize(): number {
    if (this.stored) return this.stored.address.to - this.stored.address.from;
    return this.bytes?.length ?? (this.weight ??= weigh(this.data, Infinity));
  }

  /** The shared data: copy it before anyone can change it. */
  load(isInPart = false): Eventually<unknown> {
    if (!this.base) return this.decoded(isInPart);
    return andThen(loadTables([{ datum: this, from: 0, to: this.rows }]), rowsInAll);
  }

  /** As `load`, but of a table it gives the table or the patch, and not the rows. */
  decoded(isInPart: boolean): Eventually<unknown> {
    if (this.stored) return this.stored.reader.read(this.stored.address, isInPart);
    if (this.data === absent) this.data = decode(this.bytes as Uint8Array);
    return this.data;
  }

  /** The caller's own copy of the data. */
  take(): Eventually<unknown> {
    if (this.base) return andThen(this.load(), copy);
    if (this.stored) return andThen(this.stored.reader.bytesOf(this.stored.address), decode);
    return this.data === absent ? decode(this.bytes as Uint8Array) : copy(this.data);
  }

  /** Once this is done, `decoded` will most likely not have to wait. */
  prefetch(): Eventually<unknown> {
    return this.stored?.reader.fetch(this.stored.address);
  }

  /**
   * For a journal, which needs it once, and must copy any bytes before anything else is encoded.
   * Keeping the bytes beside the data would only burden the collector.
   */
  get contentForNow(): DatumContent {
    if (this.stored) return this.stored.address;
    if (this.bytes) return this.bytes;
    const weight = this.weight ?? weigh(this.data, smallBytes);
    if (weight > smallBytes) return encodeForNow(this.data);
    this.weight = weight;
    return [this.data];
  }

  /** Its content, if that is known to be a small value in a list of one. */
  get smallContent(): readonly [unknown] | undefined {
    const isSmall = !this.base && this.data !== absent && (this.weight ?? Infinity) <= smallBytes;
    return isSmall ? [this.data] : undefined;
  }

  /** For a message. Many may carry it, so the bytes are kept. */
  get sharedContent(): DatumContent {
    const content = this.contentForNow;
    return content instanceof Uint8Array ? (this.bytes ??= Buffer.from(content)) : content;
  }

  /** Frees its memory. */
  moveTo(address: DatumAddress, reader: BlobReader): void {
    this.stored = { address, reader };
    this.data = absent;
    this.bytes = undefined;
  }
}

/** Null, in every run. It has a number of its own, so it is never recorded and never looks changed. */
export const nothing = Datum.of(null);
nothing.id = -1;
