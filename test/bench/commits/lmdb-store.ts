import { EngineError } from '@spillway/engine';
import { open, TransactionFlags, type RootDatabase } from 'lmdb';
import { encodeKey, numberOf } from '../../../libs/embedded/src/store/keys.ts';

// Stands in for the embedded engine's store, with LMDB's own durable commits and no log. Where it is simpler than a real
// one could be, that favours LMDB: it has no checksums, and its reads neither take the lock nor wait for the disk.

export const maxRecordBytes = 1024 * 1024;

const way = process.env.COMMITS;
const lastKeyAt = encodeKey('', 0);
const notARead = new Error('This operation writes.');

class Tables {
  readonly usedBytes = 0;

  constructor(
    private readonly db: RootDatabase<Uint8Array, Buffer>,
    private readonly mayWrite: boolean,
  ) {}

  get lastKey() {
    const value = this.db.getBinary(lastKeyAt);
    return value ? value.readDoubleLE() : 0;
  }

  newKey() {
    const key = this.lastKey + 1;
    this.put('', 0, new Uint8Array(Float64Array.of(key).buffer));
    return key;
  }

  get(bucket: string, key: number) {
    return this.db.getBinary(encodeKey(bucket, key));
  }

  put(bucket: string, key: number, value: Uint8Array) {
    if (!this.mayWrite) throw notARead;
    this.db.putSync(encodeKey(bucket, key), value);
  }

  remove(bucket: string, key: number) {
    if (!this.mayWrite) throw notARead;
    const value = this.get(bucket, key);
    if (value) this.db.removeSync(encodeKey(bucket, key));
    return value;
  }

  charge() {
    // Nothing is measured near a limit.
  }

  *entries(bucket: string, from = 1, direction = 'up') {
    const reverse = direction === 'down';
    const range = { start: encodeKey(bucket, from), end: encodeKey(bucket, reverse ? 0 : Infinity), reverse };
    for (const { key, value } of this.db.getRange(range)) yield { key: numberOf(key), value };
  }
}

type Operation<T> = (tables: Tables) => T;

export class Store {
  private readonly db;
  private readonly reading;
  private readonly writing;
  private turn: Promise<unknown> | undefined;

  constructor(readonly dir: string) {
    const settings = { encoding: 'binary', keyEncoding: 'binary', mapSize: 2 ** 32, noSubdir: false } as const;
    this.db = open<Uint8Array, Buffer>({ ...settings, path: dir, overlappingSync: way === 'overlappingSync' });
    this.reading = new Tables(this.db, false);
    this.writing = new Tables(this.db, true);
  }

  static open = (dir: string) => Promise.resolve(new Store(dir));
  readonly isSettled = () => true;
  readonly takeNews = () => true;
  readonly requireRoom = () => undefined;
  readonly sync = () => this.later(() => undefined);

  async later<T>(operation: Operation<T>): Promise<T> {
    try {
      if (!this.turn) this.db.resetReadTxn();
      return operation(this.reading);
    } catch (error) {
      if (error instanceof EngineError) throw error;
    }
    if (way === 'transactionSync') {
      const result = this.now(operation);
      return this.turn?.then(() => result) ?? result;
    }
    const result = await this.db.transaction(() => operation(this.writing));
    if (way === 'overlappingSync') await this.db.flushed;
    return result;
  }

  now<T>(operation: Operation<T>): T {
    if (way !== 'transactionSync') {
      const unsynced = way === 'overlappingSync' ? TransactionFlags.NO_SYNC_FLUSH : 0;
      const flags = TransactionFlags.ABORTABLE | TransactionFlags.SYNCHRONOUS_COMMIT | unsynced;
      return this.db.transactionSync(() => operation(this.writing), flags);
    }
    // One transaction stays open for the whole turn of the event loop, so that leases need no commit of their own.
    this.turn ??= this.db.transactionSync(async () => {
      await new Promise(setImmediate);
      this.turn = undefined;
    });
    return operation(this.writing);
  }

  async *scan(bucket: string, from: number, direction: string) {
    yield* await this.later((tables) => [...tables.entries(bucket, from, direction)]);
  }

  async close() {
    await this.turn;
    await this.db.close();
  }
}
