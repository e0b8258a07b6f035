import { closeSync, openSync, readSync, writeFileSync } from 'node:fs';
import { decode, encode } from '@spillway/values';

/** Holds batches on disk until the last row has settled a table's columns and types. */
export class Spool<Batch> {
  readonly #file: number;
  readonly #sizes: number[] = [];

  constructor(path: string) {
    this.#file = openSync(path, 'wx+');
  }

  add(batch: Batch): void {
    // Not v8.serialize: it keeps its input alive through a full collection, so the heap grows with the file.
    const bytes = encode(batch);
    writeFileSync(this.#file, bytes);
    this.#sizes.push(bytes.length);
  }

  *batches(): Generator<Batch, undefined> {
    const buffer = Buffer.allocUnsafe(this.#sizes.reduce((most, size) => Math.max(most, size), 0));
    let position = 0;
    for (const size of this.#sizes) {
      const bytes = buffer.subarray(0, size);
      if (readSync(this.#file, bytes, 0, size, position) !== size) throw new Error('A temporary file was cut short.');
      position += size;
      yield decode(bytes) as Batch;
    }
  }

  close(): void {
    closeSync(this.#file);
  }
}
