import { Datum, isAddress, type BlobReader, type DatumContent } from './datum.ts';
import { Fields, Rows, type Value } from './value.ts';

/** A value with each of its datums written as a `Leaf`. Slices are flat: leaf, from, to, leaf, from, to, … */
type Form<Leaf> = Leaf | { readonly slices: (Leaf | number)[] } | { readonly fields: [string, Form<Leaf>][] };

/** A value in a journal: its datums are numbers. */
export type ValueRef = Form<number>;

export interface StoredDatum {
  readonly rows: number;
  readonly content: DatumContent;
}

/** A value in a message. */
export type WireValue = Form<StoredDatum>;

export function toForm<Leaf>(value: Value, leaf: (datum: Datum) => Leaf): Form<Leaf> {
  if (value instanceof Datum) return leaf(value);
  if (value instanceof Fields) return { fields: [...value.fields].map(([name, field]) => [name, toForm(field, leaf)]) };
  const slices: (Leaf | number)[] = [];
  for (const { datum, from, to } of value.slices) slices.push(leaf(datum), from, to);
  return { slices };
}

export function fromForm<Leaf>(form: Form<Leaf>, datum: (leaf: Leaf) => Datum): Value {
  if (typeof form !== 'object' || form === null) return datum(form);
  if ('fields' in form) return new Fields(new Map(form.fields.map(([name, field]) => [name, fromForm(field, datum)])));
  if (!('slices' in form)) return datum(form);
  const rows = new Rows();
  const { slices } = form;
  for (let at = 0; at < slices.length; at += 3) {
    rows.add(datum(slices[at] as Leaf), slices[at + 1] as number, slices[at + 2] as number);
  }
  return rows;
}

function storedDatum(datum: Datum): StoredDatum {
  return { rows: datum.rows, content: datum.sharedContent };
}

export function datumFrom({ rows, content }: StoredDatum, reader: BlobReader): Datum {
  if (isAddress(content)) return Datum.fromBlob(content, rows, reader);
  return content instanceof Uint8Array ? Datum.fromBytes(content, rows) : Datum.of(content[0]);
}

/** Blobs go by address, and of a chunk in memory only the rows that the value has. */
export function toWire(value: Value): WireValue {
  return toForm(trimmed(value), storedDatum);
}

export function fromWire(wire: WireValue, reader: BlobReader): Value {
  return fromForm(wire, (stored) => datumFrom(stored, reader));
}

function trimmed(value: Value): Value {
  if (value instanceof Datum) return value;
  if (value instanceof Fields) return new Fields(new Map([...value.fields].map(([name, v]) => [name, trimmed(v)])));
  const rows = new Rows();
  let parts = new Rows();
  const gather = (): void => {
    if (parts.count === 0) return;
    rows.add(Datum.of(parts.load()));
    parts = new Rows();
  };
  for (const { datum, from, to } of value.slices) {
    if (datum.blob || to - from === datum.rows) {
      gather();
      rows.add(datum, from, to);
    } else parts.add(datum, from, to);
  }
  gather();
  return rows;
}
