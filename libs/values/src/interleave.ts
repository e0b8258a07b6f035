import { chunkBytes, chunkRows } from './chunker.ts';
import { Datum, type Slice } from './datum.ts';
import { Rows } from './value.ts';

/** Round-robin, in parts of about one chunk. No branch may be empty. */
export function* interleave(branches: readonly Rows[]): Generator<Rows> {
  let cursors = branches.map(({ slices }) => ({ slices, slice: 0, taken: 0 }));
  while (cursors.length > 0) {
    const part = new Rows();
    let bytes = 0;
    while (cursors.length > 0 && part.count < chunkRows && bytes < chunkBytes) {
      let hasEnded = false;
      for (const cursor of cursors) {
        const { datum, from, to } = cursor.slices[cursor.slice] as Slice;
        const at = from + cursor.taken++;
        part.add(datum, at, at + 1);
        bytes += datum.size / datum.rows;
        if (at + 1 < to) continue;
        cursor.taken = 0;
        if (++cursor.slice === cursor.slices.length) hasEnded = true;
      }
      if (hasEnded) cursors = cursors.filter(({ slices, slice }) => slice < slices.length);
    }
    yield part;
  }
}

/** Branches that are in memory and fit one chunk, interleaved as one datum. A journal stores only which branches it is woven from. */
export function weave(branches: readonly Rows[]): Datum {
  const loaded = branches.map((branch) => branch.load() as unknown[]);
  const woven = new Array<unknown>(loaded.reduce((count, rows) => count + rows.length, 0));
  for (let turn = 0, place = 0; place < woven.length; turn++)
    for (const rows of loaded) if (turn < rows.length) woven[place++] = rows[turn];
  return Datum.of(woven);
}
