import { Datum, isAddress, type BlobReader, type DatumContent, type Slice } from './datum.ts';
import type { Patch } from './tables/patch.ts';
import { Fields, Rows, type Value } from './value.ts';

/** A value with each of its datums written as a `Leaf`. Slices are flat: leaf, from, to, leaf, from, to, … */
export type Form<Leaf> = Leaf | { readonly slices: (Leaf | number)[] } | { readonly fields: [string, Form<Leaf>][] };

/** A value in a journal: its datums are numbers. */
export type ValueRef = Form<number>;

export interface StoredDatum<Leaf> {
  readonly rows: number;
  readonly content: DatumContent;
  /** Set if it is a table: the slices that it is a patch on, if any. */
  readonly base?: (Leaf | number)[] | undefined;
}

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

/** `datum` gives those of its base. */
export function datumFrom<Leaf>(stored: StoredDatum<Leaf>, reader: BlobReader, datum: (leaf: Leaf) => Datum): Datum {
  return datumOn(stored.base && slicesFrom(stored.base, datum), stored, reader);
}

export function datumOn(base: Slice[] | undefined, { rows, content }: StoredDatum<unknown>, reader: BlobReader): Datum {
  if (isAddress(content)) return Datum.fromBlob(content, rows, reader, base);
  if (content instanceof Uint8Array) return Datum.fromBytes(content, rows, base);
  return base ? Datum.ofTable(content[0] as Patch, base) : Datum.of(content[0]);
}
