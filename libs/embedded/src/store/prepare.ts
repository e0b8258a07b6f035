import { existsSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Logger } from '@spillway/base';
import { isEngineError, type EngineError } from '@spillway/engine';
import { Base, checkpointKey, formatKey, formatVersion } from '../lmdb/base.ts';
import { consentFile, damagedData } from '../errors.ts';
import { packNumbers } from './fields.ts';
import { syncDirectoryNow } from '../files.ts';
import type { FileUpgrade } from './file-upgrade.ts';
import { checkPages } from '../lmdb/lmdb-pages.ts';
import { openLmdb, type Lmdb } from '../lmdb/open-lmdb.ts';
import { Tables } from './tables.ts';
import { logFile, logHeaderBytes, WriteAheadLog } from '../log/write-ahead-log.ts';

/**
 * Opens the checkpoint in `dir`, and sees that a log of the present format goes with it: it makes a new store, upgrades
 * an old one or, if the user has asked for that, gives up what is damaged in the log. Each step is one transaction, and
 * the next process to open the store goes on from wherever this one was stopped.
 */
export async function prepareStore(dir: string, logger: Logger, upgrade: FileUpgrade | undefined): Promise<Base> {
  const db = await openLmdb(dir);
  const base = new Base(db, dir);
  try {
    base.committed(() => {
      const mayLose = existsSync(join(dir, consentFile));
      const onDamage = (error: EngineError): void => {
        if (!mayLose) throw error;
        keepLog(dir, error, logger);
      };
      if (!mayLose) checkPages(base.path);
      if (!db.doesExist(checkpointKey)) {
        if ([...db.getKeys({ limit: 1 })].length === 0) create(db, base, dir);
        else if (upgrade && db.doesExist(formatKey)) upgrade.begin({ db, base, dir }, onDamage);
        else throw new Error('it holds the database of another program, or its data.mdb is damaged');
      } else if (mayLose && base.checkpoint().hasLog) {
        salvage(base, dir, onDamage);
      }
    });
    while (base.committed(() => upgrade?.step({ db, base, dir })));
    base.committed(() => {
      // Consent is for one loss. The sync of the directory keeps a power cut from bringing it back.
      if (existsSync(join(dir, consentFile))) {
        rmSync(join(dir, consentFile));
        syncDirectoryNow(dir);
      }
      const checkpoint = base.checkpoint();
      if (checkpoint.hasLog) return;
      WriteAheadLog.create(dir, checkpoint.generation, checkpoint.lastKey);
      base.setCheckpoint({ ...checkpoint, hasLog: true });
    });
    return base;
  } catch (error) {
    await base.close();
    throw error;
  }
}

function create(db: Lmdb, base: Base, dir: string): void {
  const log = statSync(join(dir, logFile), { throwIfNoEntry: false });
  if (log?.isFile() && log.size > logHeaderBytes) {
    throw damagedData(base.path, `was missing or empty, though ${logFile} shows that the store has been written to`);
  }
  base.tree.put(formatKey, packNumbers(formatVersion));
  base.tree.addBounds();
  // Starting from the clock keeps the log of another store from being taken for this one's.
  base.setCheckpoint({ generation: Date.now(), lastKey: 0, usedBytes: 0, hasLog: false });
}

/** Moves the commits before the damage into LMDB, and disowns the log. Does nothing if the log is sound. */
function salvage(base: Base, dir: string, onDamage: (error: EngineError) => void): void {
  let log: WriteAheadLog | undefined;
  let tables: Tables | undefined;
  try {
    log = new WriteAheadLog(dir);
    tables = new Tables(base, log);
    tables.catchUp();
  } catch (error) {
    if (!isEngineError(error, 'damaged')) throw error;
    onDamage(error);
    tables?.writeCheckpoint();
    const checkpoint = base.checkpoint();
    // The damaged log may be of a later generation than the checkpoint.
    base.setCheckpoint({ ...checkpoint, generation: Math.max(checkpoint.generation + 1, Date.now()), hasLog: false });
  } finally {
    log?.close();
  }
}

function keepLog(dir: string, damage: EngineError, logger: Logger): void {
  const path = join(dir, logFile);
  const copy = existsSync(path) ? `${path}.damaged-${String(Date.now())}` : undefined;
  if (copy) writeFileSync(copy, readFileSync(path), { mode: 0o600, flush: true });
  logger.warn(
    { dir, copy, damage: damage.cause },
    `The store goes on without the writes that its log has lost, as the file ${consentFile} asked. Recent runs may be gone, or may run again.`,
  );
}
