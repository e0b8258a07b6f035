// Values in messages. Blobs go by address, and of a chunk in memory only the rows that are needed.
import { Datum, type BlobReader, type Slice } from './datum.ts';
import { hasTables } from './table-values.ts';
import { partsWithin } from './tables/load.ts';
import type { Patch } from './tables/patch.ts';
import { sliceTable } from './tables/table.ts';
import { datumOn, fromForm, toForm, type Form, type StoredDatum, type ValueRef } from './value-forms.ts';
import { Fields, Rows, type Value } from './value.ts';

/** Many patches may lie on one chunk, so each chunk is listed once, after its base, and is referred to by its number. */
interface WireTables {
  readonly datums: readonly StoredDatum<number>[];
  readonly value: ValueRef;
}

export type WireValue = Form<StoredDatum<never>> | WireTables;

/** By their numbers, the chunks of tables that both ends have: each as the part of this end's own chunk that it stands for. */
export type SharedParts = Slice[];

/** What is in `shared` is not sent again, and what is sent of a table is added to it. */
export function toWire(value: Value, shared?: SharedParts): WireValue {
  return hasTables(value) ? tablesToWire(value, shared ?? []) : toForm(gathered(value), plainDatum);
}

/** `shared` must have as many parts as that of `toWire` had. Those that come are added to it. */
export function fromWire(wire: WireValue, reader: BlobReader, shared?: SharedParts): Value {
  if ('datums' in wire) return tablesFromWire(wire, reader, shared ?? []);
  return fromForm(wire, (stored) => datumOn(undefined, stored, reader));
}

function plainDatum({ rows, sharedContent }: Datum): StoredDatum<never> {
  return { rows, content: sharedContent };
}

/** Neighbouring parts of chunks in memory are copied into one chunk. */
function gathered(value: Value): Value {
  if (value instanceof Datum) return value;
  if (value instanceof Fields) return new Fields(new Map([...value.fields].map(([name, v]) => [name, gathered(v)])));
  const rows = new Rows();
  let parts = new Rows();
  const gather = (): void => {
    if (parts.count === 0) return;
    rows.add(Datum.of(parts.load()));
    parts = new Rows();
  };
  for (const { datum, from, to } of value.slices) {
    if (!datum.blob && to - from < datum.rows) parts.add(datum, from, to);
    else {
      gather();
      rows.add(datum, from, to);
    }
  }
  gather();
  return rows;
}

function wholeOf(datum: Datum): Slice {
  return { datum, from: 0, to: datum.rows };
}

function slicesIn(value: Value): readonly Slice[] {
  if (value instanceof Fields) return [...value.fields.values()].flatMap(slicesIn);
  return value instanceof Rows ? value.slices : [wholeOf(value)];
}

/** For each chunk that the value reads, from the first row that it needs to the last. A base comes before its patches. */
function partsNeeded(value: Value, known: ReadonlyMap<Datum, unknown>): Slice[] {
  const parts = new Map<Datum, Slice>();
  let deepest = 0;
  const need = (slice: Slice): void => {
    const { datum } = slice;
    if (known.has(datum)) return;
    const { from, to } = parts.get(datum) ?? (datum.blob ? wholeOf(datum) : slice);
    parts.set(datum, { datum, from: Math.min(from, slice.from), to: Math.max(to, slice.to) });
    deepest = Math.max(deepest, datum.depth);
  };
  slicesIn(value).forEach(need);
  for (let depth = deepest; depth > 0; depth--)
    for (const { datum, from, to } of parts.values())
      if (datum.depth === depth) partsWithin(datum.base ?? [], from, to).forEach(need);
  return [...parts.values()].sort((a, b) => a.datum.depth - b.datum.depth);
}

function cutOut({ datum, from, to }: Slice): Datum {
  if (to - from === datum.rows) return datum;
  const content = datum.decoded(true);
  return datum.base ? Datum.ofTable(sliceTable(content as Patch, from, to)) : Datum.of((content as []).slice(from, to));
}

function tablesToWire(value: Value, shared: SharedParts): WireTables {
  const numbers = new Map(shared.map(({ datum }, number) => [datum, number]));
  const parts = partsNeeded(value, numbers);
  for (const part of parts) numbers.set(part.datum, shared.push(part) - 1);
  const flat = (slices: readonly Slice[]): number[] =>
    slices.flatMap(({ datum, from, to }) => {
      const number = numbers.get(datum) as number;
      const start = (shared[number] as Slice).from;
      return [number, from - start, to - start];
    });
  const refOf = (own: Value): ValueRef => {
    if (own instanceof Fields) return { fields: [...own.fields].map(([name, field]) => [name, refOf(field)]) };
    return own instanceof Rows ? { slices: flat(own.slices) } : (numbers.get(own) as number);
  };
  const datums = parts.map((part) => {
    const { base } = part.datum;
    return { base: base && flat(partsWithin(base, part.from, part.to)), ...plainDatum(cutOut(part)) };
  });
  return { datums, value: refOf(value) };
}

function tablesFromWire({ datums, value }: WireTables, reader: BlobReader, shared: SharedParts): Value {
  const slicesOf = (flat: readonly number[]): Slice[] =>
    Array.from({ length: flat.length / 3 }, (_, at) => {
      const [number, from, to] = flat.slice(3 * at, 3 * at + 3) as [number, number, number];
      const part = shared[number] as Slice;
      return { datum: part.datum, from: part.from + from, to: part.from + to };
    });
  const valueAt = (ref: ValueRef): Value => {
    if (typeof ref === 'number') return (shared[ref] as Slice).datum;
    if ('fields' in ref) return new Fields(new Map(ref.fields.map(([name, field]) => [name, valueAt(field)])));
    return slicesOf(ref.slices).reduce((rows, { datum, from, to }) => rows.add(datum, from, to), new Rows());
  };
  for (const stored of datums) shared.push(wholeOf(datumOn(stored.base && slicesOf(stored.base), stored, reader)));
  return valueAt(value);
}
