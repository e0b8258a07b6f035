// A job is a pipeline of one module over one input, with one set of params. Its run gets a key that says which job it is of.
import { createHash, randomBytes } from 'node:crypto';
import { stat } from 'node:fs/promises';
import { resolve } from 'node:path';

export function hashOf(content: unknown): string {
  return createHash('sha256').update(JSON.stringify(content)).digest('hex').slice(0, 16);
}

/** It changes whenever a file may have, and reads none. Undefined if one is a pipe, whose content could be anything. */
export async function stampOf(files: readonly string[], settings: unknown): Promise<string | undefined> {
  const stamps: unknown[] = [];
  for (const file of files) {
    const stats = file === '-' ? undefined : await stat(file).catch(() => undefined);
    if (!stats?.isFile()) return undefined;
    stamps.push([resolve(file), stats.size, stats.mtimeMs, stats.ctimeMs]);
  }
  return hashOf([stamps, settings]);
}

/** A key that no run has. */
export function newKey(job: string): string {
  return `job:${job}:${randomBytes(8).toString('hex')}`;
}

export function isJobKey(key: string): boolean {
  return /^job(:[\da-f]{16}){2}$/.test(key);
}

/** The job of the run that has this key. A key that the user gave is a job of its own. */
export function jobOfKey(pipeline: string, key: string): string {
  return isJobKey(key) ? (key.split(':')[1] as string) : hashOf([pipeline, key]);
}
