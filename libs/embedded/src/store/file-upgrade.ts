import type { EngineError } from '@spillway/engine';
import { damagedLog } from '../errors.ts';
import { formatKey, requireFormat, type Base } from '../lmdb/base.ts';
import type { Lmdb } from '../lmdb/open-lmdb.ts';
import { checksumOf, decodeFrame, frameHeaderBytes, generationAt, lengthAt } from '../log/frames.ts';
import { logFile } from '../log/write-ahead-log.ts';
import { numberAt, packEnvelope, packNumbers, unpackEnvelope } from './fields.ts';
import { encodeKey, numberOf } from './keys.ts';

export interface UpgradedFiles {
  readonly db: Lmdb;
  readonly base: Base;
  readonly dir: string;
}

/** Converts the files of an older format. Each call is one transaction of LMDB, so an interrupted one changes nothing. */
export interface FileUpgrade {
  /** For a store that has a record under `formatKey`, and no checkpoint. It goes on if `onDamage` returns. */
  begin(files: UpgradedFiles, onDamage: (error: EngineError) => void): void;
  /** Called whenever a store is opened, until it returns false to say that no upgrade is under way. */
  step(files: UpgradedFiles): boolean;
}

/** What an upgrade needs to read and write the files. */
export const fileLayout = {
  checksumOf,
  damagedLog,
  decodeFrame,
  encodeKey,
  formatKey,
  frameHeaderBytes,
  generationAt,
  lengthAt,
  logFile,
  numberAt,
  numberOf,
  packEnvelope,
  packNumbers,
  requireFormat,
  unpackEnvelope,
};
