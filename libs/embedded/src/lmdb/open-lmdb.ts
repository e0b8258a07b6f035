import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { openAsClass, type RootDatabase } from 'lmdb';
import { checkDataFile, prepareLockFile } from './lmdb-files.ts';

export type Lmdb = RootDatabase<Uint8Array, Buffer>;

/** What `openAsClass` returns, which lmdb's types describe wrongly. */
interface LmdbClass {
  new (name: null, options: object): Lmdb;
  readonly prototype: Lmdb;
}

export const dataFile = 'data.mdb';

const maxAttempts = 10;

const options = {
  noSubdir: false,
  encoding: 'binary',
  keyEncoding: 'binary',
  // A checkpoint must be on disk before the log that it replaces is overwritten.
  overlappingSync: false,
  // Only address space. LMDB grows past it, but keeps each outgrown map resident.
  mapSize: process.arch.endsWith('64') && process.platform !== 'win32' ? 2 ** 32 : 2 ** 24,
} as const;

/**
 * The last process to close LMDB destroys its lock, and one that is opening it at that moment inherits the ruin. Only a
 * process that opens it alone makes a new lock, so whoever finds it broken must let go, and try again.
 */
export async function openLmdb(dir: string): Promise<Lmdb> {
  checkDataFile(join(dir, dataFile));
  prepareLockFile(join(dir, 'lock.mdb'));
  for (let attempt = 1; ; attempt++) {
    // `open` would throw, and leave the files open with nothing to close them by.
    const Database = openAsClass({ ...options, path: dir }) as unknown as LmdbClass;
    const environment = Object.assign(Object.create(Database.prototype) as Lmdb, { isRoot: true });
    try {
      environment.transactionSync(() => undefined);
      return new Database(null, { ...options, isRoot: true });
    } catch (error) {
      await environment.close();
      if (attempt === maxAttempts) throw error;
    }
    await sleep((1 + Math.random()) * 2 ** attempt);
  }
}
