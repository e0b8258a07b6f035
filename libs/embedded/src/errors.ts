import { dirname, join } from 'node:path';
import { EngineError } from '@spillway/engine';

/** A file by which the user lets a store go on without what damage has taken. */
export const consentFile = 'accept-loss';

/** The codes that LMDB gives only for a damaged file: a page that is missing, of the wrong kind, or in too deep a tree. */
const lmdbDamageCodes: readonly unknown[] = [-30797, -30796, -30787, -30779];

export function codeOf(error: unknown): unknown {
  return error instanceof Error && 'code' in error ? error.code : undefined;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function closedError(dir: string): EngineError {
  return new EngineError('closed', `The store in ${dir} has been closed.`);
}

/** Names a failure of the file system or of LMDB in the port's terms. */
export function storageError(dir: string, cause: unknown): EngineError {
  if (cause instanceof EngineError) return cause;
  const code = codeOf(cause);
  return code === 'ENOSPC' || code === 'EDQUOT'
    ? new EngineError('full', `The disk that holds ${dir} is full. Free some space on it.`, { cause })
    : new EngineError('unavailable', `The store in ${dir} cannot be used: ${messageOf(cause)}`, { cause });
}

export function damagedLog(path: string, fault: string): EngineError {
  return new EngineError(
    'damaged',
    `${path} ${fault}. Stop every process that uses the store, and restore its directory from a backup. Or, to go on ` +
      `without the writes that cannot be read, create an empty file ${join(dirname(path), consentFile)} and start again.`,
    { cause: `${path} ${fault}` },
  );
}

export function damagedData(path: string, fault: string, furtherAdvice = ''): EngineError {
  return new EngineError(
    'damaged',
    `${path} ${fault}. Stop every process that uses the store, and restore its directory from a backup, or move that ` +
      `directory away to start empty.${furtherAdvice}`,
  );
}

export function damagedPage(path: string, position: number): EngineError {
  return damagedData(
    path,
    `is damaged in the page at byte ${String(position)}, or in one that points to it`,
    ` To read what is left first, create an empty file ${join(dirname(path), consentFile)}: the store then opens once, ` +
      'but runs may be missing, and the process may crash.',
  );
}

/** Turns LMDB's own reports of damage to the file at `path` into `damaged`, and returns any other error as it is. */
export function namingDamage(path: string, error: unknown): unknown {
  return lmdbDamageCodes.includes(codeOf(error)) ? damagedData(path, `is damaged (${messageOf(error)})`) : error;
}

export function failedSync(dir: string, cause: unknown): EngineError {
  return new EngineError(
    'unavailable',
    `The disk did not take the latest writes to the store in ${dir} (${messageOf(cause)}), so they may or may not be ` +
      'stored, and this process no longer uses the store. Check the disk and its free space, then restart the process.',
    { cause },
  );
}
