import { open, realpath, stat, type FileHandle } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { basename, dirname, join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import type { Context } from '@spillway/graph';
import { digest } from '@spillway/protocol';
import pLimit, { type LimitFunction } from 'p-limit';

const longestWaitMs = 50;
const absent = 'absent';

/** Spares the writers of one process the wait between tries for the lock. */
const turns = new Map<string, LimitFunction>();

/**
 * Has `replace` put a new file at `path`: while no other process or thread does, and once for each idempotency key.
 * Beside the file is a journal with a line for each attempt: its key, and the version of the file that it found. An
 * attempt took effect if the next line, or else the file, has another version, so a writer may die at any point.
 */
export function replaceOnce(path: string, ctx: Context, replace: () => Promise<void>): Promise<void> {
  const inTurn = turns.get(path) ?? pLimit(1);
  turns.set(path, inTurn);
  return inTurn(async () => {
    const file = await realpath(path).catch(() => path);
    const journal = await open(join(dirname(file), `.${basename(file)}.inserts`), 'a+');
    try {
      await lock(journal, ctx.signal);
      const [key, version] = [digest(ctx.idempotencyKey), await versionOf(file)];
      const earlier = version === absent ? '' : await journal.readFile('utf8');
      if (tookEffect(key, earlier, version)) return;
      // The leading line break parts it from a line that a full disk cut short.
      await journal.appendFile(`\n${key} ${version};`);
      await journal.datasync();
      await replace();
    } finally {
      await journal.close();
    }
  });
}

/** The system drops the lock when its holder closes the file or dies. Waiting inside the system could not be aborted. */
async function lock({ fd }: FileHandle, signal: AbortSignal): Promise<void> {
  // Its version is pinned, since 1.6.0 crashes Node 20 as it loads. This one has no types.
  const { tryLock } = createRequire(import.meta.url)('fs-native-extensions') as { tryLock: (fd: number) => boolean };
  while (!tryLock(fd)) await setTimeout(Math.random() * longestWaitMs, undefined, { signal });
}

/** A file that is renamed into place has a new inode, which with its time tells it from every earlier one. */
async function versionOf(file: string): Promise<string> {
  const found = await stat(file, { bigint: true }).catch((error: unknown) => {
    if ((error as NodeJS.ErrnoException).code !== 'ENOENT') throw error;
  });
  return found ? `${found.ino}-${found.mtimeNs}` : absent;
}

function tookEffect(key: string, journal: string, current: string): boolean {
  if (!journal.includes(key)) return false;
  const attempts = [...journal.matchAll(/^(\w+) (\S+);$/gm)];
  // What was written before the file was last missing is gone with it.
  const since = attempts.slice(
    Math.max(
      0,
      attempts.findLastIndex(([, , version]) => version === absent),
    ),
  );
  return since.some(([, each, version], at) => each === key && version !== (since[at + 1]?.[2] ?? current));
}
