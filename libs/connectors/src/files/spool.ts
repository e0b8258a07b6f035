import { closeSync, openSync, readSync, writeFileSync } from 'node:fs';
import { deserialize, serialize } from 'node:v8';

/**
 * Holds batches on disk until the last row has settled a table's columns and types.
 * Synchronous, because DuckDB pulls from it in a callback that cannot wait.
 */
export class Spool<Batch> {
  readonly #file: number;
  readonly #sizes: number[] = [];

  constructor(path: string) {
    this.#file = openSync(path, 'wx+');
  }

  get byteLength(): number {
    return this.#sizes.reduce((total, size) => total + size, 0);
  }

  add(batch: Batch): void {
    const bytes = serialize(batch);
    writeFileSync(this.#file, bytes);
    this.#sizes.push(bytes.length);
  }

  *batches(): Generator<Batch, undefined> {
    let position = 0;
    for (const size of this.#sizes) {
      const bytes = Buffer.allocUnsafe(size);
      if (readSync(this.#file, bytes, 0, size, position) !== size) throw new Error('A temporary file was cut short.');
      position += size;
      yield deserialize(bytes) as Batch;
    }
  }

  close(): void {
    closeSync(this.#file);
  }
}
