// One of DuckDB's texts is four words: its length, then up to 12 bytes of it or, for more, a prefix and an address.
import duckdb from '@duckdb/node-bindings';

const longestInline = 12;

/**
 * A call to DuckDB costs as much as copying thousands of bytes, so texts that lie this close are fetched in one. That is
 * safe because a page of memory is larger: every byte between two such texts is on a page that one of them is on.
 */
const widestGap = 1024;

/** The bytes of the texts, one after another, and where each starts. Nothing from between them is kept. */
export function copyTexts(words: Uint32Array): { offsets: Uint32Array; data: Uint8Array } {
  const count = words.length / 4;
  const offsets = new Uint32Array(count + 1);
  for (let at = 0; at < count; at++) offsets[at + 1] = (offsets[at] as number) + (words[at * 4] as number);
  const size = offsets[count] as number;
  // All 12 bytes of each cell are written. What is too much is written over by the next text, or lies past the end.
  const target = new DataView(new ArrayBuffer(size + longestInline));
  const far: number[] = [];
  for (let at = 0; at < count; at++) {
    const start = offsets[at] as number;
    target.setUint32(start, words[at * 4 + 1] as number, true);
    target.setUint32(start + 4, words[at * 4 + 2] as number, true);
    target.setUint32(start + 8, words[at * 4 + 3] as number, true);
    if ((words[at * 4] as number) > longestInline) far.push(at);
  }
  const data = new Uint8Array(target.buffer).fill(0, size).subarray(0, size);
  copyFar(words, byAddress(words, far), offsets, data);
  return { offsets, data };
}

/** How many bytes one text lies after another. An address itself may be too large for a number. */
function distance(words: Uint32Array, from: number, to: number): number {
  const high = (words[to * 4 + 3] as number) - (words[from * 4 + 3] as number);
  return high * 2 ** 32 + ((words[to * 4 + 2] as number) - (words[from * 4 + 2] as number));
}

/** Texts from a dictionary lie in any order. Sorting numbers that hold both address and place needs no call for each pair. */
function byAddress(words: Uint32Array, far: number[]): readonly number[] {
  let falls = 0;
  for (let at = 1; at < far.length; at++) if (distance(words, far[at - 1] as number, far[at] as number) < 0) falls++;
  if (falls * 16 <= far.length) return far;
  const keys = new BigUint64Array(far.length);
  const halves = new Uint32Array(keys.buffer);
  far.forEach((place, at) => {
    halves[at * 2] = place;
    halves[at * 2 + 1] = words[place * 4 + 2] as number;
  });
  keys.sort();
  return far.map((_, at) => halves[at * 2] as number);
}

/** Any order of `far` gives the same bytes. It only decides how many calls are needed. */
function copyFar(words: Uint32Array, far: readonly number[], offsets: Uint32Array, data: Uint8Array): void {
  const target = new DataView(data.buffer);
  for (let next = 0; next < far.length;) {
    const first = far[next] as number;
    let [end, size] = [next, 0];
    for (; end < far.length; end++) {
      const start = distance(words, first, far[end] as number);
      if (start < 0 || start > size + widestGap) break;
      size = Math.max(size, start + (words[(far[end] as number) * 4] as number));
    }
    const span = duckdb.get_data_from_pointer(words.buffer as ArrayBuffer, words.byteOffset + first * 16 + 8, size);
    const source = new DataView(span.buffer, span.byteOffset, size);
    for (; next < end; next++) {
      const at = far[next] as number;
      const from = distance(words, first, at);
      const to = offsets[at] as number;
      const length = words[at * 4] as number;
      if (length > 128) data.set(span.subarray(from, from + length), to);
      else copyShort(source, from, target, to, length);
    }
  }
}

/** Four bytes at a time, and the last four may overlap those before them. */
function copyShort(source: DataView, from: number, target: DataView, to: number, length: number): void {
  const last = length - 4;
  for (let at = 0; at < last; at += 4) target.setInt32(to + at, source.getInt32(from + at, true), true);
  target.setInt32(to + last, source.getInt32(from + last, true), true);
}
