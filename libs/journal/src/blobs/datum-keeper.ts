import type { DatumEntry } from '@spillway/history';
import { flatSlices, smallBytes, type Datum } from '@spillway/values';
import type { Pack } from './pack.ts';
import type { Store } from '../store.ts';

const inlineBytes = {
  most: 128 * 1024,
  /** Past this, a run's values go to blobs, so that neither its journal nor its supervisor's memory holds its rows. */
  perRun: 512 * 1024,
};

/** Datums share blobs of about this size, since each blob costs a round trip or a sync. */
const packBytes = 512 * 1024;
/** The chunks of a table are mostly read in order, so theirs are larger. */
const tablePackBytes = 4 * packBytes;
/** An engine may copy a pack as it writes it, so those of a large value take turns. */
const packsAtOnce = 32;

/** Decides which datums of a batch go into its journal and which into blobs, and writes the blobs. */
export class DatumKeeper {
  private readonly inlined: number[] = [];
  private pack: Pack | undefined;
  /** A little more than the last pack took. */
  private likelySize = 0;
  private writes: Promise<void>[] = [];

  constructor(
    private readonly store: Store,
    private readonly blobOwner: string,
    private readonly patienceMs: number,
    /** What must be stored before any blob. */
    private readonly beforeBlobs?: () => Promise<void>,
  ) {}

  /** The entry must not be appended before `written` has resolved. The datums of a table's base must have been recorded. */
  entryFor(run: number, datum: Datum): DatumEntry {
    const entry = this.ownEntry(run, datum);
    return datum.base ? { base: flatSlices(datum.base, ({ id }) => id), ...entry } : entry;
  }

  /** For the blobs of the entries made since it was last called; undefined if there are none. It rejects only once all have settled. */
  written(): Promise<unknown> | undefined {
    this.seal();
    if (this.writes.length === 0) return undefined;
    const writes = this.writes.splice(0);
    return Promise.all(writes).catch(() => Promise.allSettled(writes).then(() => Promise.all(writes)));
  }

  /** For when nothing more will be appended. */
  drop(): void {
    if (this.pack) this.store.blobs.dropPack(this.pack);
    this.pack = undefined;
  }

  private ownEntry(run: number, datum: Datum): DatumEntry {
    const { id, rows, contentForNow: content } = datum;
    if (!(content instanceof Uint8Array)) return { type: 'datum', run, id, rows, content };
    if (this.fitsInline(run, content.length)) return { type: 'datum', run, id, rows, content: Buffer.from(content) };
    const { blobs } = this.store;
    const address = (this.pack ??= blobs.newPack(this.blobOwner, this.likelySize)).add(content);
    datum.moveTo(address, blobs);
    if (this.pack.size >= (datum.base ? tablePackBytes : packBytes)) this.seal();
    return { type: 'datum', run, id, rows, content: address };
  }

  private seal(): void {
    if (!this.pack) return;
    const after = this.writes.at(-packsAtOnce) ?? this.beforeBlobs?.();
    const write = this.store.blobs.writePack(this.pack, this.patienceMs, after);
    // Its failure is met in `written`.
    write.catch(() => undefined);
    this.writes.push(write);
    this.likelySize = Math.ceil(1.1 * Math.min(this.pack.size, 2 * tablePackBytes));
    this.pack = undefined;
  }

  private fitsInline(run: number, size: number): boolean {
    if (size <= smallBytes) return true;
    const total = (this.inlined[run] ?? 0) + size;
    if (size > inlineBytes.most || total > inlineBytes.perRun) return false;
    this.inlined[run] = total;
    return true;
  }
}
