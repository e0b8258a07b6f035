// A run over a file gets a key that says which job it is, so that the same command can find it after a crash.
import { createHash, randomBytes } from 'node:crypto';
import { stat } from 'node:fs/promises';
import { resolve } from 'node:path';
import type { RunSummary } from 'spillway';

/** All that decides a run's result, as far as a command line tells. */
export interface Job {
  readonly pipeline: string;
  readonly files: readonly string[];
  readonly settings: object;
}

/**
 * The key of the one among `unfinished` that does the same job, or else a key that no run has. There is none if a file
 * is a pipe, whose content could be anything.
 */
export async function jobKey(job: Job, unfinished: readonly RunSummary[]): Promise<string | undefined> {
  const hash = createHash('sha256').update(JSON.stringify([job.pipeline, job.settings]));
  for (const file of job.files) {
    const stats = await stat(file).catch(() => undefined);
    if (!stats?.isFile()) return undefined;
    hash.update(JSON.stringify([resolve(file), stats.size, stats.mtimeMs, stats.ctimeMs]));
  }
  const prefix = `job:${hash.digest('hex').slice(0, 16)}:`;
  return unfinished.find(({ key }) => key?.startsWith(prefix))?.key ?? prefix + randomBytes(8).toString('hex');
}

export function isJobKey(key: string): boolean {
  return /^job(:[\da-f]{16}){2}$/.test(key);
}
