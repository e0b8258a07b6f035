import { Datum } from './datum.ts';
import { weigh } from './weigh.ts';

/** The most rows in one chunk. */
export const chunkRows = 1000;
/** A table's rows are cheap to load, so more of them are taken at a time. */
export const tableRows = 8192;
/** About the most bytes in one chunk. A larger row is a chunk of its own. */
export const chunkBytes = 1024 * 1024;

/** Gathers rows into chunks of at most `chunkRows` rows and `chunkBytes` bytes. */
export class Chunker {
  private finished: Datum[] = [];
  private rows: unknown[] = [];
  private bytes = 0;

  /** The rows that are in no chunk yet. */
  get pending(): number {
    return this.rows.length;
  }

  /** Takes over `row`. Returns whether there is a chunk to take. */
  add(row: unknown): boolean {
    const bytes = weigh(row, Infinity);
    if (this.bytes + bytes > chunkBytes) this.cut();
    this.bytes += bytes;
    if (this.rows.push(row) === chunkRows || this.bytes >= chunkBytes) this.cut();
    return this.finished.length > 0;
  }

  /** Makes a chunk of the pending rows, if there are any. */
  cut(): this {
    if (this.rows.length === 0) return this;
    this.finished.push(Datum.of(this.rows, this.bytes));
    this.rows = [];
    this.bytes = 0;
    return this;
  }

  /** The chunks that were made since it was last called. */
  take(): Datum[] {
    const { finished } = this;
    this.finished = [];
    return finished;
  }
}
