import { storedDatum, type Datum, type DatumEntry } from '@spillway/protocol';
import type { Store } from './store.ts';

const inlineBytes = {
  /** Never worth a blob. */
  always: 1024,
  most: 128 * 1024,
  /** Past this, a run's values go to blobs, so that neither its journal nor its supervisor's memory holds its rows. */
  perRun: 512 * 1024,
};

/** Decides which datums of a batch go into its journal and which into blobs, and writes the blobs. */
export class DatumKeeper {
  private readonly inlined: number[] = [];
  private writes: Promise<void>[] = [];

  constructor(
    private readonly store: Store,
    private readonly batch: string,
    private readonly patienceMs: number,
  ) {}

  /** The entry must not be appended before `written` has resolved. */
  entryFor(run: number, datum: Datum): DatumEntry {
    const { id, rows } = datum;
    const { content } = storedDatum(datum);
    if (!(content instanceof Uint8Array) || this.fitsInline(run, content.length))
      return { type: 'datum', run, id, rows, content };
    const address = this.store.blobs.newAddress(this.batch);
    const write = this.store.blobs.move(datum, address, this.patienceMs);
    write.catch(() => undefined);
    this.writes.push(write);
    return { type: 'datum', run, id, rows, content: address };
  }

  /** For the blobs of the entries made since it was last called; undefined if there are none. */
  written(): Promise<unknown> | undefined {
    return this.writes.length > 0 ? Promise.all(this.writes.splice(0)) : undefined;
  }

  private fitsInline(run: number, size: number): boolean {
    if (size <= inlineBytes.always) return true;
    const total = (this.inlined[run] ?? 0) + size;
    if (size > inlineBytes.most || total > inlineBytes.perRun) return false;
    this.inlined[run] = total;
    return true;
  }
}
