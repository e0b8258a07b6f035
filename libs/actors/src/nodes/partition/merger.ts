import { andThen, type Eventually } from '@spillway/base';
import { chunkRows, Rows } from '@spillway/values';
import { copyOut, mostSlices, type StoreChunk } from '../../fan-out/copy-out.ts';

/** Joins the results of partitions, in order. Once it has very many slices, it copies small results into whole chunks. */
export class Merger {
  /** How many partitions it has been given. */
  count = 0;
  private waiting = new Rows();
  private slices = 0;
  private readonly merged: Rows[] = [];
  private last: Eventually<unknown>;

  constructor(private readonly store: StoreChunk) {}

  add(result: Rows | undefined): void {
    this.count++;
    if (result) this.waiting.append(result);
  }

  /** The rows that it has not given yet. Those that are to be copied wait until they fill a chunk. */
  next(isLast = false): Eventually<Rows> {
    const rows = this.waiting;
    const isCopied = this.slices + rows.slices.length > mostSlices && rows.count / rows.slices.length < chunkRows / 10;
    if (isCopied && !isLast && rows.count < chunkRows) return new Rows();
    this.waiting = new Rows();
    this.slices += rows.slices.length;
    const made = andThen(this.last, () => (isCopied ? copyOut(rows.cut(chunkRows), this.store) : rows));
    return (this.last = andThen(made, (part) => (this.merged.push(part), part)));
  }

  all(): Eventually<Rows> {
    return andThen(this.next(true), () => Rows.concat(this.merged));
  }
}
