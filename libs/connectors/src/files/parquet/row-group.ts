import { sliceVector, type Vector } from '@spillway/values';
import { GrowingVector } from '../../duckdb/growing-vector.ts';

/** DuckDB's default. */
export const mostRows = 122_880;
/** DuckDB needs several times this to write a group. Each column adds to it, or the footer would list too many short pieces. */
const mostBytes = { group: 8 * 1024 * 1024, column: 64 * 1024 };

/** Gathers the rows of one row group after another. It copies them, since a few cells may keep a whole chunk in memory. */
export class RowGroup {
  readonly #rows = new GrowingVector();
  #bytes = 0;

  constructor(private readonly columnCount: number) {}

  /** A struct with a field for each column. Use it only until the next change. */
  get rows(): Vector {
    return this.#rows.vector;
  }

  get count(): number {
    return this.#rows.count;
  }

  get isFull(): boolean {
    return this.count >= mostRows || this.#bytes >= bytesOfGroup(this.columnCount);
  }

  /**
   * Adds some rows of a vector for each column, starting at `from`, and returns where it stopped. It takes about a quarter of a
   * group at most, so that no group ends far past its limit.
   */
  addSome(vectors: readonly Vector[], from: number): number {
    const { count } = vectors[0] as Vector;
    const step = Math.ceil(count / Math.ceil((4 * bytesOf(vectors)) / bytesOfGroup(this.columnCount)));
    const to = Math.min(count, from + step, from + mostRows - this.count);
    const children = vectors.map((vector) => sliceVector(vector, from, to));
    this.#rows.add({ count: to - from, children });
    this.#bytes += bytesOf(children);
    return to;
  }

  clear(): void {
    this.#rows.clear();
    this.#bytes = 0;
  }
}

function bytesOfGroup(columnCount: number): number {
  return mostBytes.group + columnCount * mostBytes.column;
}

/** About how much room they take in DuckDB. A text or a list takes 16 bytes besides its content, and each nested cell 8. */
function bytesOf(vectors: readonly Vector[], bytesPerCell = 0): number {
  let total = 0;
  for (const { count, data, offsets, children = [] } of vectors)
    total += (data?.length ?? 0) + count * (bytesPerCell + (offsets ? 16 : 0)) + bytesOf(children, 8);
  return total;
}
