import { allOf, andThen, pairsIn, type Eventually, type Ranges } from '@spillway/base';
import { chunkBytes, Chunker, chunkRows, tableRows } from './chunker.ts';
import { encode } from './codec.ts';
import { copy, setField } from './copy.ts';
import { Datum, sizeOfSlice, type Slice } from './datum.ts';
import { chunksUnder, loadTables, rowsInAll } from './tables/load.ts';
import { tableOf, type Table } from './tables/table.ts';
import { weigh } from './weigh.ts';

/** How much a reader fetches before it needs it. */
const chunksAhead = 16;
const bytesAhead = 4 * chunkBytes;

/** How many rows from the start of a slice fit in `bytes`: at least one. It loads nothing. */
export function rowsThatFit({ datum, from, to }: Slice, bytes: number): number {
  return Math.max(1, Math.min(to - from, Math.floor((bytes * datum.rows) / Math.max(1, datum.size))));
}

function isOfTable({ datum }: Slice): boolean {
  return datum.base !== undefined;
}

function isInPart(datum: Datum, wanted: number): boolean {
  return wanted < 0.9 * datum.rows;
}

/** Rows as slices of chunks. Cutting and merging move slices, never rows, so a row keeps its identity. */
export class Rows {
  readonly slices: Slice[] = [];
  count = 0;

  static concat(parts: Iterable<Rows>): Rows {
    const rows = new Rows();
    for (const part of parts) rows.append(part);
    return rows;
  }

  /** About how many bytes they take. It loads nothing. */
  get size(): number {
    return this.slices.reduce((total, slice) => total + sizeOfSlice(slice), 0);
  }

  /** Whether any of them are a table's, and so have types to keep. It loads nothing. */
  get hasTables(): boolean {
    return this.slices.some(isOfTable);
  }

  /** Only while the rows are being put together. */
  add(datum: Datum, from = 0, to = datum.rows): this {
    if (to <= from) return this;
    const last = this.slices.at(-1);
    if (last?.datum === datum && last.to === from) this.slices[this.slices.length - 1] = { datum, from: last.from, to };
    else this.slices.push({ datum, from, to });
    this.count += to - from;
    return this;
  }

  /** As `add`, for all the slices of `rows`. */
  append(rows: Rows): void {
    for (const { datum, from, to } of rows.slices) this.add(datum, from, to);
  }

  slice(start: number, end: number): Rows {
    const rows = new Rows();
    let position = 0;
    for (const { datum, from, to } of this.slices) {
      if (position >= end) break;
      rows.add(datum, from + Math.max(0, start - position), Math.min(to, from + end - position));
      position += to - from;
    }
    return rows;
  }

  /** The rows at these places. */
  at(places: Ranges): Rows {
    const rows = new Rows();
    for (const [from, to] of pairsIn(places)) rows.append(this.slice(from, to));
    return rows;
  }

  /** Consecutive parts of at most `size` rows. A part also ends where the next slice would take it past `chunkBytes`, or is a table's and does not fit. */
  *cut(size: number): Generator<Rows> {
    let part = new Rows();
    let bytes = 0;
    for (const { datum, from, to } of this.slices) {
      for (let at = from; at < to;) {
        const end = Math.min(to, at + size - part.count);
        bytes += sizeOfSlice({ datum, from: at, to: end });
        if (part.count === 0 || (bytes <= chunkBytes && !wouldSplitTable(part, { datum, from: at, to }, size))) {
          part.add(datum, at, end);
          at = end;
          if (part.count < size && bytes < chunkBytes) continue;
        }
        yield part;
        part = new Rows();
        bytes = 0;
      }
    }
    if (part.count > 0) yield part;
  }

  /** The shared rows: copy them before anyone can change them. */
  load(): Eventually<unknown[]> {
    if (this.hasTables) return andThen(loadTables(this.slices), rowsInAll);
    const [first] = this.slices;
    if (first && this.slices.length === 1) {
      const { datum, from, to } = first;
      return andThen(datum.load(isInPart(datum, to - from)), (chunk) => (chunk as unknown[]).slice(from, to));
    }
    const wanted = new Map<Datum, number>();
    for (const { datum, from, to } of this.slices) wanted.set(datum, (wanted.get(datum) ?? 0) + to - from);
    const datums = [...wanted.keys()];
    return andThen(allOf(datums.map((datum) => datum.load(isInPart(datum, wanted.get(datum) as number)))), (chunks) => {
      const loaded = new Map(datums.map((datum, index) => [datum, chunks[index] as unknown[]]));
      const rows = new Array<unknown>(this.count);
      let place = 0;
      for (const { datum, from, to } of this.slices) {
        const chunk = loaded.get(datum) as unknown[];
        for (let index = from; index < to; index++) rows[place++] = chunk[index];
      }
      return rows;
    });
  }

  /** The caller's own copy of the rows. */
  take(): Eventually<unknown[]> {
    if (this.slices.some(({ datum, from, to }) => to - from < datum.rows || datum.base))
      return andThen(this.load(), copy);
    return andThen(allOf(this.slices.map(({ datum }) => datum.take())), (chunks) => {
      const rows = new Array<unknown>(this.count);
      let place = 0;
      for (const chunk of chunks as unknown[][]) for (const row of chunk) rows[place++] = row;
      return rows;
    });
  }

  /** Once this is done, `load` will most likely not have to wait. */
  prefetch(): Eventually<unknown> {
    return allOf(chunksUnder(this.slices).map((datum) => datum.prefetch()));
  }

  /** The shared rows a chunk at a time. It fetches ahead, but decodes a chunk only when its turn comes. */
  async *batches(): AsyncGenerator<unknown[]> {
    for (const part of this.fetchingAhead()) yield await part.load();
  }

  /** As `batches`, with what is known of their columns. */
  async *tables(): AsyncGenerator<Table> {
    for (const part of this.fetchingAhead()) {
      if (part.hasTables) yield* await loadTables(part.slices);
      else yield tableOf(await part.load());
    }
  }

  private *fetchingAhead(): Generator<Rows> {
    const ahead: Rows[] = [];
    let bytes = 0;
    for (const part of this.cut(this.hasTables ? tableRows : chunkRows)) {
      // A failure is met again, and thrown, when the part is loaded.
      Promise.resolve(part.prefetch()).catch(() => undefined);
      ahead.push(part);
      bytes += part.size;
      while (ahead.length > chunksAhead || bytes > bytesAhead) {
        const next = ahead.shift() as Rows;
        bytes -= next.size;
        yield next;
      }
    }
    yield* ahead;
  }
}

/** An object of values, as a node with several inputs or outputs has. */
export class Fields {
  constructor(readonly fields: ReadonlyMap<string, Value>) {}

  load(): Eventually<Record<string, unknown>> {
    return this.gather((value) => value.load());
  }

  take(): Eventually<Record<string, unknown>> {
    return this.gather((value) => value.take());
  }

  private gather(read: (value: Value) => Eventually<unknown>): Eventually<Record<string, unknown>> {
    const names = [...this.fields.keys()];
    return andThen(allOf([...this.fields.values()].map(read)), (loaded) => {
      const object: Record<string, unknown> = {};
      names.forEach((name, index) => setField(object, name, loaded[index]));
      return object;
    });
  }
}

/** What passes between nodes. Supervisors hold these, and load one only when they must look inside. */
export type Value = Datum | Rows | Fields;

/** Takes over `data`. An array that is long or large is cut into chunks, so that part of it can be loaded alone. */
export function valueOf(data: unknown, weight?: number): Datum | Rows {
  if (!Array.isArray(data) || data.length < 2) return Datum.of(data, weight);
  if (data.length <= chunkRows && weight === undefined && looksSmall(data)) return Datum.of(data);
  if (data.length <= chunkRows && (weight ??= weigh(data, chunkBytes)) <= chunkBytes) return Datum.of(data, weight);
  return rowsFrom(data, same, same);
}

/**
 * A copy of `data`, for a value that is about to be stored. An array that is long or large is copied and encoded a chunk at a
 * time, so that its copy is never in the heap whole. It throws as `copy` does.
 */
export function snapshotOf(data: unknown, name: string): Datum | Rows {
  const isCut = Array.isArray(data) && (data.length > chunkRows || weigh(data, chunkBytes) > chunkBytes);
  if (!isCut) return Datum.of(copy(data, name));
  return rowsFrom(
    data,
    (row, at) => copy(row, name, at),
    (chunk) => Datum.fromBytes(encode(chunk.load()), chunk.rows),
  );
}

/** Judges by one row in 13, a stride that few patterns in data share, and only if the rows are then far from filling a chunk. */
function looksSmall(rows: readonly unknown[]): boolean {
  const stride = 13;
  let bytes = 0;
  for (let at = 0; at < rows.length; at += stride) bytes += weigh(rows[at], chunkBytes);
  return rows.length > 2 * stride && bytes * stride <= chunkBytes / 8;
}

const same = <T>(given: T): T => given;

function rowsFrom(
  all: readonly unknown[],
  take: (row: unknown, at: number) => unknown,
  keep: (chunk: Datum) => Datum,
): Rows {
  const rows = new Rows();
  const chunker = new Chunker();
  for (let at = 0; at < all.length; at++) {
    if (chunker.add(take(all[at], at))) for (const chunk of chunker.take()) rows.add(keep(chunk));
  }
  for (const chunk of chunker.cut().take()) rows.add(keep(chunk));
  return rows;
}

/** Undefined unless the value is an array. */
export function rowsOf(value: Value): Rows | undefined {
  if (value instanceof Rows) return value;
  return value instanceof Datum && value.rows >= 0 ? new Rows().add(value) : undefined;
}

export function rowCount(value: Value | undefined): number | undefined {
  if (value instanceof Rows) return value.count;
  return value instanceof Datum && value.rows >= 0 ? value.rows : undefined;
}

export function isNothing(value: Value): boolean {
  return value instanceof Datum && value.rows < 0 && !value.blob && (value.load() ?? null) === null;
}

/** Whether `part`, which is at least half full, has no room for all of a table's `next` slice. A split one is decoded twice. */
export function wouldSplitTable(part: Rows, { datum, from, to }: Slice, most: number): boolean {
  return datum.base !== undefined && to - from <= most && part.count + to - from > most && part.count * 2 >= most;
}
