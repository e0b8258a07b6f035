import type { SteadyClock } from '@spillway/base';
import type { IndexEntry, IndexName, LogRecord } from '@spillway/engine';
import { Storage } from '../../libs/testing/src/engine/storage.ts';
import type { Dice } from './dice.ts';

/** A write that a power cut can still take back. Each file loses its own last writes, whatever the others keep. */
interface Unsynced {
  readonly file: string;
  /** With `isTorn`, a part of the write stays. */
  undo(isTorn: boolean): void;
}

export interface DiskOptions {
  readonly clock: SteadyClock;
  readonly dice: Dice;
  /** The longest that a sync takes. */
  readonly syncMs: number;
  /** A planted bug: answers do not wait for the sync. */
  readonly answersBeforeSync: boolean;
}

/** The server's storage, on a disk that can lose power, go bad, and bring back what was removed. */
export class Disk extends Storage {
  private unsynced: Unsynced[] = [];
  private waiting: (() => void)[] = [];
  private readonly removedLogs = new Map<string, LogRecord[]>();
  private readonly removedBlobs = new Map<string, Map<string, Uint8Array>>();
  private readonly oldListings = new Map<string, IndexEntry[]>();

  constructor(private readonly options: DiskOptions) {
    super(Infinity, 8);
  }

  override afterSync(answer: () => void): void {
    if (this.unsynced.length === 0 || this.options.answersBeforeSync) answer();
    else this.waiting.push(answer);
  }

  override append(log: string, bytes: Uint8Array, expected: number | undefined): number {
    const sequence = super.append(log, bytes, expected);
    // A torn record fails the server's own check, so it is as good as lost. Its sequence is then used again.
    this.wrote('logs', () => {
      this.setLog(log, this.recordsOf(log).slice(0, -1));
      this.sequence = sequence - 1;
    });
    return sequence;
  }

  override removeLog(log: string, upTo?: number): void {
    const before = this.recordsOf(log);
    super.removeLog(log, upTo);
    const removed = before.length - this.recordsOf(log).length;
    if (removed > 0) this.removedLogs.set(log, before.slice(0, removed));
    this.wrote('logs', (isTorn) => this.setLog(log, before.slice(isTorn ? this.options.dice.between(0, removed) : 0)));
  }

  override putBlob(owner: string, name: string, bytes: Uint8Array): void {
    const isNew = this.blobs.get(owner)?.get(name)?.length !== bytes.length;
    super.putBlob(owner, name, bytes);
    this.wrote('blobs', (isTorn) => {
      if (isNew && isTorn) super.putBlob(owner, name, bytes.subarray(0, bytes.length >> 1));
      else if (isNew) this.blobs.get(owner)?.delete(name);
    });
  }

  override removeBlobs(owner: string): void {
    const before = this.blobs.get(owner);
    super.removeBlobs(owner);
    if (before) this.removedBlobs.set(owner, before);
    this.wrote('blobs', () => before && this.blobs.set(owner, before));
  }

  override putEntry(index: IndexName, key: string, bytes: Uint8Array): void {
    this.changeEntry(index, key, () => super.putEntry(index, key, bytes));
  }

  override removeEntry(index: IndexName, key: string): void {
    this.changeEntry(index, key, () => super.removeEntry(index, key));
  }

  /** Starts a sync, unless one is under way. */
  wrote(file: string, undo: Unsynced['undo']): void {
    const { clock, dice, syncMs } = this.options;
    if (syncMs === 0 || this.unsynced.push({ file, undo }) > 1) return;
    const { unsynced } = this;
    clock.at(clock.now() + dice.between(1, syncMs), () => {
      if (this.unsynced !== unsynced) return;
      this.unsynced = [];
      for (const answer of this.waiting.splice(0)) answer();
    });
  }

  /** Returns how many writes were lost or torn. */
  cutPower(): number {
    const { dice } = this.options;
    const { unsynced } = this;
    [this.unsynced, this.waiting] = [[], []];
    let count = 0;
    for (const file of new Set(unsynced.map((write) => write.file))) {
      const writes = unsynced.filter((write) => write.file === file);
      const lost = writes.slice(dice.between(0, writes.length));
      for (const write of lost.toReversed()) write.undo(write === lost[0] && dice.chance(0.5));
      count += lost.length;
    }
    return count;
  }

  /** Changes a bit of something stored, or drops a record from inside a journal. Returns the name of what it hit. */
  damage(): string | undefined {
    const { dice } = this.options;
    const files = {
      logs: [...this.logs].map(([log, records]) => () => {
        const at = dice.between(0, records.length - 1);
        const record = records[at] as LogRecord;
        const isDropped = log.startsWith('journal/') && at < records.length - 1 && dice.chance(0.3);
        records.splice(at, 1, ...(isDropped ? [] : [{ ...record, bytes: withBitChanged(record.bytes, dice) }]));
        return log;
      }),
      blobs: [...this.blobs].flatMap(([owner, owned]) =>
        [...owned].map(
          ([name, bytes]) =>
            () => (owned.set(name, withBitChanged(bytes, dice)), `blobs/${owner}`),
        ),
      ),
      indexes: [...this.indexes].flatMap(([index, entries]) =>
        [...entries].map(([key, entry]) => () => {
          entries.set(key, { ...entry, bytes: withBitChanged(entry.bytes, dice) });
          return `${index}/${key}`;
        }),
      ),
    };
    const targets = dice.pick(Object.values(files));
    return targets.length > 0 ? dice.pick(targets)() : undefined;
  }

  /** As a killed NATS server may: brings back removed journals, whole or in part, and returns their batches. */
  bringBack(): string[] {
    const { dice } = this.options;
    const journals = [...this.removedLogs].filter(([log]) => log.startsWith('journal/') && !this.logs.has(log));
    for (const [owner, owned] of this.removedBlobs) if (dice.chance(0.5)) this.blobs.set(owner, owned);
    return journals.map(([log, records]) => {
      const [batch, at] = [log.slice('journal/'.length), dice.between(1, records.length)];
      this.setLog(log, dice.pick([records, records.slice(0, at), records.slice(at - 1)]));
      const listings = this.oldListings.get(batch);
      if (listings && dice.chance(0.7)) this.setEntry('runs', batch, dice.pick(listings));
      return batch;
    });
  }

  private changeEntry(index: IndexName, key: string, change: () => void): void {
    const before = this.indexes.get(index)?.get(key);
    if (before && index === 'runs') this.oldListings.set(key, [...(this.oldListings.get(key) ?? []), before]);
    change();
    this.wrote(index, () => this.setEntry(index, key, before));
  }

  private setEntry(index: IndexName, key: string, entry: IndexEntry | undefined): void {
    const entries = [...(this.indexes.get(index)?.values() ?? [])].filter((other) => other.key !== key);
    const sorted = (entry ? [...entries, entry] : entries).sort((a, b) => a.position - b.position);
    this.indexes.set(index, new Map(sorted.map((each) => [each.key, each])));
  }

  private recordsOf(log: string): LogRecord[] {
    return [...(this.logs.get(log) ?? [])];
  }

  private setLog(log: string, records: LogRecord[]): void {
    if (records.length > 0) this.logs.set(log, records);
    else this.logs.delete(log);
  }
}

export function withBitChanged(bytes: Uint8Array, dice: Dice): Uint8Array {
  const changed = Buffer.from(bytes);
  const at = dice.between(0, changed.length - 1);
  changed.writeUInt8(changed.readUInt8(at) ^ (1 << dice.between(0, 7)), at);
  return changed;
}
