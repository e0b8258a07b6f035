import { Datum, isAddress, type BlobReader, type DatumContent, type Slice } from './datum.ts';
import { partsWithin } from './tables/load.ts';
import type { Patch } from './tables/patch.ts';
import { sliceTable } from './tables/table.ts';
import { Fields, Rows, type Value } from './value.ts';

/** A value with each of its datums written as a `Leaf`. Slices are flat: leaf, from, to, leaf, from, to, … */
type Form<Leaf> = Leaf | { readonly slices: (Leaf | number)[] } | { readonly fields: [string, Form<Leaf>][] };

/** A value in a journal: its datums are numbers. */
export type ValueRef = Form<number>;

export interface StoredDatum<Leaf> {
  readonly rows: number;
  readonly content: DatumContent;
  /** Set if it is a table: the slices that it is a patch on, if any. */
  readonly base?: (Leaf | number)[] | undefined;
}

interface WireDatum extends StoredDatum<WireDatum> {
  readonly rows: number;
}

/** A value in a message. */
export type WireValue = Form<WireDatum>;

export function flatSlices<Leaf>(slices: readonly Slice[], leaf: (datum: Datum) => Leaf): (Leaf | number)[] {
  const flat: (Leaf | number)[] = [];
  for (const { datum, from, to } of slices) flat.push(leaf(datum), from, to);
  return flat;
}

function slicesFrom<Leaf>(flat: readonly (Leaf | number)[], datum: (leaf: Leaf) => Datum): Slice[] {
  const slices: Slice[] = [];
  for (let at = 0; at < flat.length; at += 3)
    slices.push({ datum: datum(flat[at] as Leaf), from: flat[at + 1] as number, to: flat[at + 2] as number });
  return slices;
}

export function toForm<Leaf>(value: Value, leaf: (datum: Datum) => Leaf): Form<Leaf> {
  if (value instanceof Datum) return leaf(value);
  if (value instanceof Fields) return { fields: [...value.fields].map(([name, field]) => [name, toForm(field, leaf)]) };
  return { slices: flatSlices(value.slices, leaf) };
}

export function fromForm<Leaf>(form: Form<Leaf>, datum: (leaf: Leaf) => Datum): Value {
  if (typeof form !== 'object' || form === null) return datum(form);
  if ('fields' in form) return new Fields(new Map(form.fields.map(([name, field]) => [name, fromForm(field, datum)])));
  if (!('slices' in form)) return datum(form);
  const rows = new Rows();
  for (const slice of slicesFrom(form.slices, datum)) rows.add(slice.datum, slice.from, slice.to);
  return rows;
}

function wireDatum({ rows, sharedContent: content, base }: Datum): WireDatum {
  return base ? { rows, content, base: flatSlices(trimmedSlices(base), wireDatum) } : { rows, content };
}

/** `datum` gives those of its base. */
export function datumFrom<Leaf>(stored: StoredDatum<Leaf>, reader: BlobReader, datum: (leaf: Leaf) => Datum): Datum {
  const { rows, content } = stored;
  const base = stored.base && slicesFrom(stored.base, datum);
  if (isAddress(content)) return Datum.fromBlob(content, rows, reader, base);
  if (content instanceof Uint8Array) return Datum.fromBytes(content, rows, base);
  return base ? Datum.ofTable(content[0] as Patch, base) : Datum.of(content[0]);
}

/** Blobs go by address, and of a chunk in memory only the rows that the value has. */
export function toWire(value: Value): WireValue {
  return toForm(trimmed(value), wireDatum);
}

export function fromWire(wire: WireValue, reader: BlobReader): Value {
  const datum = (stored: WireDatum): Datum => datumFrom(stored, reader, datum);
  return fromForm(wire, datum);
}

function trimmed(value: Value): Value {
  if (value instanceof Datum) return value;
  if (value instanceof Fields) return new Fields(new Map([...value.fields].map(([name, v]) => [name, trimmed(v)])));
  const rows = new Rows();
  for (const { datum, from, to } of trimmedSlices(value.slices)) rows.add(datum, from, to);
  return rows;
}

function trimmedSlices(slices: readonly Slice[]): Slice[] {
  const kept: Slice[] = [];
  const keepWhole = (datum: Datum): number => kept.push({ datum, from: 0, to: datum.rows });
  let parts = new Rows();
  const gather = (): void => {
    if (parts.count === 0) return;
    keepWhole(Datum.of(parts.load()));
    parts = new Rows();
  };
  for (const slice of slices) {
    const { datum, from, to } = slice;
    const isTrimmed = !datum.blob && to - from < datum.rows;
    if (isTrimmed && !datum.base) {
      parts.add(datum, from, to);
      continue;
    }
    gather();
    if (!isTrimmed || !datum.base) kept.push(slice);
    else
      keepWhole(Datum.ofTable(sliceTable(datum.decoded(true) as Patch, from, to), partsWithin(datum.base, from, to)));
  }
  gather();
  return kept;
}
