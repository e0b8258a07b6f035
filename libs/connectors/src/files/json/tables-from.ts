// Keys and values are taken from the text, since `JSON.parse` keeps neither the order of the one nor the digits of the other.
import { cellsOf, chunkBytes, parseJson, tableOf, textVector } from '@spillway/values';
import type { Column, Table, Vector } from '@spillway/values';
import { backslash, copyCompact, endOfValue, openCurly, quote, skipGap } from './scan.ts';

const mostRows = 2048;
/** Rows that have less than this part of all their keys are dictionaries, and have no columns to speak of. */
const leastDensity = 1 / 32;
const startOfNull = 'n'.charCodeAt(0);

/** Each of `texts` is whole rows of valid JSON, with white space or commas between them. */
export async function* tablesFrom(texts: AsyncIterable<string>): AsyncGenerator<Table> {
  let waiting = '';
  for await (const text of texts) {
    if (waiting.length + text.length > chunkBytes) {
      yield* tablesOfText(waiting);
      waiting = '';
    }
    waiting += `${text}\n`;
  }
  yield* tablesOfText(waiting);
}

function* tablesOfText(text: string): Generator<Table> {
  const bytes = Buffer.from(text);
  for (let at = skipGap(bytes, 0); at < bytes.length;) {
    const rows = new FoundRows(bytes);
    while (at < bytes.length && rows.count < mostRows) at = skipGap(bytes, rows.add(at));
    yield rows.toTable();
  }
}

interface Key {
  readonly name: string;
  /** Its JSON. */
  readonly label: Uint8Array;
  readonly place: number;
  /** For each of its values: the row, where the value starts, and where it ends. */
  readonly cells: number[];
}

/** Where some rows, and the values of each of their keys, are in the bytes. */
class FoundRows {
  readonly #bytes: Buffer;
  readonly #keys: Key[] = [];
  readonly #byName = new Map<string, Key>();
  readonly #starts: number[] = [];
  /** Whether each row is an object, and has its keys in the order of `#keys`. */
  #isInOrder = true;

  constructor(bytes: Buffer) {
    this.#bytes = bytes;
  }

  get count(): number {
    return this.#starts.length;
  }

  /** Adds the row at `start`, and says where it ends. */
  add(start: number): number {
    const bytes = this.#bytes;
    const row = this.#starts.push(start) - 1;
    if (bytes[start] !== openCurly) {
      this.#isInOrder = false;
      return endOfValue(bytes, start);
    }
    let at = skipGap(bytes, start + 1);
    for (let place = 0; bytes[at] === quote; place++) {
      const expected = this.#keys[place];
      const isExpected = expected !== undefined && isAt(bytes, at, expected.label);
      const keyEnd = isExpected ? at + expected.label.length : endOfValue(bytes, at);
      const key = isExpected ? expected : this.#keyAt(at, keyEnd);
      if (key.place !== place) this.#isInOrder = false;
      const { cells } = key;
      // Of a repeated key, the last counts.
      if (!this.#isInOrder && cells.at(-3) === row) cells.length -= 3;
      const from = skipGap(bytes, keyEnd);
      const to = endOfValue(bytes, from);
      cells.push(row, from, to);
      at = skipGap(bytes, to);
    }
    return at + 1;
  }

  #keyAt(from: number, to: number): Key {
    const label = this.#bytes.toString('utf8', from, to);
    const name = label.includes('\\') ? (JSON.parse(label) as string) : label.slice(1, -1);
    let key = this.#byName.get(name);
    if (!key) {
      key = { name, label: this.#bytes.subarray(from, to), place: this.#keys.length, cells: [] };
      this.#keys.push(key);
      this.#byName.set(name, key);
    }
    return key;
  }

  toTable(): Table {
    const { count } = this;
    const bytes = this.#bytes;
    const found = this.#keys.reduce((total, { cells }) => total + cells.length / 3, 0);
    const density = found && found / (this.#keys.length * count);
    if (this.#isInOrder && density === 1)
      return { count, columns: this.#keys.map((key) => columnOf(bytes, key, count)) };
    const rows = this.#starts.map((start) => parseJson(bytes.toString('utf8', start, endOfValue(bytes, start))));
    if (density < leastDensity) return tableOf(rows);
    const columns = this.#keys.map((key) => (isText(bytes, key) ? { name: key.name } : columnOf(bytes, key, count)));
    return { count, columns, rows };
  }
}

function isAt(bytes: Uint8Array, start: number, part: Uint8Array): boolean {
  for (let at = 0; at < part.length; at++) if (bytes[start + at] !== part[at]) return false;
  return true;
}

function isText(bytes: Uint8Array, { cells }: Key): boolean {
  for (let at = 1; at < cells.length; at += 3) {
    const first = bytes[cells[at] as number];
    if (first !== quote && first !== startOfNull) return false;
  }
  return true;
}

/** Strings are text. Any other column keeps its JSON, and so its digits. One of nulls may be either. */
function columnOf(bytes: Buffer, key: Key, count: number): Column {
  const { name, cells } = key;
  const bare = isText(bytes, key) ? gather(bytes, cells, count, copyUnquoted) : undefined;
  if (!bare || bare.nulls?.includes(0) === false)
    return { name, type: { kind: 'json', isUntyped: true }, vector: gather(bytes, cells, count, copyCompact) };
  if (!bare.data?.includes(backslash)) return { name, type: { kind: 'text' }, vector: bare };
  const values = cellsOf(bare, { kind: 'text' }).map((cell) =>
    typeof cell === 'string' && cell.includes('\\') ? (JSON.parse(`"${cell}"`) as string) : cell,
  );
  const vector = textVector(values);
  return vector ? { name, type: { kind: 'text' }, vector } : { name, values };
}

function copyUnquoted(bytes: Uint8Array, from: number, to: number, target: Uint8Array, place: number): number {
  let end = place;
  for (let at = from + 1; at < to - 1; at++) target[end++] = bytes[at] as number;
  return end;
}

function gather(bytes: Uint8Array, cells: readonly number[], count: number, copy: typeof copyCompact): Vector {
  let length = 0;
  for (let at = 0; at < cells.length; at += 3) length += (cells[at + 2] as number) - (cells[at + 1] as number);
  const data = new Uint8Array(length);
  const offsets = new Uint32Array(count + 1);
  let nulls: Uint8Array | undefined;
  let end = 0;
  for (let row = 0, at = 0; row < count; row++) {
    const isPresent = cells[at] === row;
    const from = cells[at + 1] as number;
    if (isPresent && bytes[from] !== startOfNull) end = copy(bytes, from, cells[at + 2] as number, data, end);
    else (nulls ??= new Uint8Array(count))[row] = 1;
    offsets[row + 1] = end;
    if (isPresent) at += 3;
  }
  return { count, nulls, data: data.subarray(0, end), offsets };
}
