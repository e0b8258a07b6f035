import { Chunker, Rows } from '@spillway/values';
import type { StoreChunk } from '../../fan-out/copy-out.ts';

/** Collects rows into chunks. The full ones are stored as it goes, so that they leave memory. */
export class ChunkWriter {
  private readonly chunker = new Chunker();
  private readonly rows = new Rows();

  constructor(private readonly store: StoreChunk) {}

  push(row: unknown): void {
    this.chunker.add(row);
  }

  /** Resolves with whether to go on. */
  async flush(): Promise<boolean> {
    for (const chunk of this.chunker.take()) {
      this.rows.add(chunk);
      if (!(await this.store(chunk))) return false;
    }
    return true;
  }

  finish(): Rows {
    for (const chunk of this.chunker.cut().take()) this.rows.add(chunk);
    return this.rows;
  }
}
