import { Fifo } from '@spillway/base';
import { Rows, rowsThatFit, sizeOfSlice, wouldSplitTable, type Slice } from '@spillway/values';

/** Rows that come and go in order. It moves slices, and loads nothing. */
export class RowQueue {
  count = 0;
  private head: Slice | undefined;
  private readonly rest = new Fifo<Slice>();

  add(rows: Rows): this {
    for (const slice of rows.slices) this.rest.push(slice);
    this.count += rows.count;
    return this;
  }

  /**
   * The first `most` rows. Given `bytes`, it takes fewer if loading them would bring more than that into memory, or to leave a
   * table's chunk whole.
   */
  take(most = Infinity, bytes = Infinity): Rows {
    const rows = new Rows();
    for (let room = bytes; rows.count < most && (this.head ??= this.rest.shift());) {
      const { datum, from, to } = this.head;
      if (bytes < Infinity && wouldSplitTable(rows, this.head, most)) break;
      let slice = { datum, from, to: Math.min(to, from + most - rows.count) };
      const size = datum.isInMemory ? 0 : sizeOfSlice(slice);
      if (size > room && rows.count > 0) break;
      if (size > room) slice = { datum, from, to: from + rowsThatFit(slice, room) };
      room -= size;
      rows.add(datum, from, slice.to);
      this.head = slice.to < to ? { datum, from: slice.to, to } : undefined;
    }
    this.count -= rows.count;
    return rows;
  }
}

/** Whether `rows` begins with the very rows of `first`, by where they are stored. */
export function beginsWith(rows: Rows, first: Rows): boolean {
  return first.slices.every(({ datum, from, to }, at) => {
    const other = rows.slices[at];
    return (
      other?.datum === datum && other.from === from && (at < first.slices.length - 1 ? other.to === to : other.to >= to)
    );
  });
}
