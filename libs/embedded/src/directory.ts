import { accessSync, constants, existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { constants as system } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { syncDirectory, UsageError } from '@spillway/base';
import { isEngineError } from '@spillway/engine';
import { codeOf, messageOf } from './errors.ts';
import { fileNameOf } from './files.ts';
import { TableStore, type StoreOptions } from './store/table-store.ts';

export const blobsDirectory = 'blobs';

/** Whether a namespace has a store under `dir`, for a reader that must not make one. */
export function hasStore(dir: string, namespace = 'default'): boolean {
  return existsSync(join(homeOf(dir, namespace), blobsDirectory));
}

function homeOf(dir: string, namespace: string): string {
  return resolve(dir, /^[a-z0-9][a-z0-9_-]{0,63}$/.test(namespace) ? namespace : `_${fileNameOf(namespace)}`);
}

/** Opens a namespace's store under `dir`, making it if need be. Every failure is a `UsageError`. */
export async function openStore(dir: string, namespace: string, options: StoreOptions): Promise<TableStore> {
  const home = homeOf(dir, namespace);
  try {
    const made = makeDirectories(join(home, blobsDirectory));
    accessSync(home, constants.R_OK | constants.W_OK | constants.X_OK);
    // Inputs and results must not be committed with the project's code.
    if (!existsSync(join(home, '.gitignore'))) writeFileSync(join(home, '.gitignore'), '*\n', { mode: 0o600 });
    const store = await TableStore.open(home, options);
    // A parent that cannot be read cannot be synced, and is no reason to refuse.
    await Promise.allSettled(made.map((path) => syncDirectory(dirname(path))));
    return store;
  } catch (cause) {
    throw new UsageError(`Cannot open the store in ${home}: ${explain(cause)}`, { cause });
  }
}

/** Returns the directories that it made. Node's recursive `mkdir` never returns for some paths, such as those in /proc. */
function makeDirectories(path: string): string[] {
  if (existsSync(path) || dirname(path) === path) return [];
  const made = makeDirectories(dirname(path));
  try {
    mkdirSync(path, { mode: 0o700 });
  } catch (error) {
    if (codeOf(error) !== 'EEXIST') throw error;
  }
  return [...made, path];
}

function explain(cause: unknown): string {
  if (isEngineError(cause, 'damaged')) return cause.message;
  switch (codeOf(cause)) {
    case 'EACCES':
    case 'EPERM':
      return 'this user may not write there. Change its permissions, or choose another directory.';
    case 'EROFS':
      return 'the file system is read-only. Choose another directory.';
    case 'ENOTDIR':
      return 'a part of that path is a file. Choose another directory.';
    case 'ENOENT':
      return 'the directory cannot be made there. Choose another directory.';
    case 'ENOSPC':
    case 'EDQUOT':
      return 'the disk is full. Free some space, or choose another directory.';
    // LMDB gives numbers, and EIO for a write that a full disk cuts short.
    case system.errno.ENOSPC:
    case system.errno.EDQUOT:
    case system.errno.EIO:
      return `a write failed (${messageOf(cause)}), so the disk is full or faulty. Free some space, and start again.`;
    default:
      return `${messageOf(cause)}. Choose another directory, or move this one away to start empty.`;
  }
}
