import { checkRow, Chunker, madeFrom, Rows, type Datum, type Field, type Origin } from '@spillway/values';
import type { StoreChunk } from '../../fan-out/copy-out.ts';

/** Collects rows into chunks. The full ones are stored as it goes, so that they leave memory. */
export class ChunkWriter {
  private readonly chunker = new Chunker();
  private readonly rows = new Rows();
  /** Of the rows that are in no stored chunk yet. */
  private readonly origins: (Origin | undefined)[] = [];

  constructor(
    private readonly store: StoreChunk,
    private readonly declared?: readonly Field[],
  ) {}

  /** `origin` is the row of a table that it was made from. */
  push(row: unknown, origin?: Origin): void {
    // The matches have been checked, but not the rows that they are joined to.
    if (this.declared) checkRow(this.declared, row);
    this.chunker.add(row);
    this.origins.push(origin);
  }

  /** Resolves with whether to go on. */
  async flush(): Promise<boolean> {
    for (const chunk of this.take()) {
      this.rows.add(chunk);
      if (!(await this.store(chunk))) return false;
    }
    return true;
  }

  finish(): Rows {
    this.chunker.cut();
    for (const chunk of this.take()) this.rows.add(chunk);
    return this.rows;
  }

  private take(): Datum[] {
    return this.chunker.take().map((chunk) => {
      const origins = this.origins.splice(0, chunk.rows);
      const isTable = this.declared ?? origins.some((origin) => origin?.table.columns.length);
      return isTable ? madeFrom(origins, chunk.load() as unknown[], this.declared) : chunk;
    });
  }
}
