import { mkdir, open, readFile, realpath, rename, stat, type FileHandle } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { basename, dirname, join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import type { Context } from '@spillway/graph';
import { digest } from '@spillway/protocol';
import pLimit, { type LimitFunction } from 'p-limit';

const longestWaitMs = 50;
const absent = 'absent';
/** An attempt is forgotten only once both have passed. The time is that for which runs are kept by default. */
const remembered = { ms: 7 * 24 * 60 * 60 * 1000, attempts: 1000 };

/** Spares the writers of one process the wait between tries for the lock. */
const turns = new Map<string, LimitFunction>();

/**
 * Has `replace` put a new file at `path`: while no other process or thread does, and once for each idempotency key.
 * Beside the file is a journal with a line for each attempt: its key, the version of the file that it found, and the time.
 * An attempt took effect if the next line, or else the file, has another version, so a writer may die at any point.
 */
export function replaceOnce(path: string, ctx: Context, replace: () => Promise<void>): Promise<void> {
  const inTurn = turns.get(path) ?? pLimit(1);
  turns.set(path, inTurn);
  return inTurn(async () => {
    const file = await realpath(path).catch(() => path);
    const folder = join(dirname(file), `.${basename(file)}.inserts`);
    await mkdir(folder, { recursive: true });
    const guard = await open(join(folder, 'lock'), 'a+');
    try {
      await lock(guard, ctx.signal);
      await attempt(file, folder, digest(ctx.idempotencyKey), replace);
    } finally {
      await guard.close();
    }
  });
}

/** The journal is in two parts, so that one rename drops the older. */
async function attempt(file: string, folder: string, key: string, replace: () => Promise<void>): Promise<void> {
  const [older, newer] = [join(folder, 'older'), join(folder, 'newer')];
  const [version, olderText, newerText] = await Promise.all([versionOf(file), textOf(older), textOf(newer)]);
  if (version !== absent && tookEffect(key, olderText + newerText, version)) return;
  if (isFull(newerText)) await rename(newer, older);
  await record(newer, key, version);
  try {
    await replace();
  } catch (error) {
    // Otherwise whoever mends the file by hand would make this attempt look as if it had taken effect.
    await record(newer, 'failed', await versionOf(file));
    throw error;
  }
}

async function record(journal: string, key: string, version: string): Promise<void> {
  const handle = await open(journal, 'a');
  try {
    // The leading line break parts it from a line that a full disk cut short.
    await handle.appendFile(`\n${key} ${version} ${Date.now()};`);
    await handle.datasync();
  } finally {
    await handle.close();
  }
}

/** The system drops the lock when its holder closes the file or dies. Waiting inside the system could not be aborted. */
async function lock({ fd }: FileHandle, signal: AbortSignal): Promise<void> {
  // Its version is pinned, since 1.6.0 crashes Node 20 as it loads. This one has no types.
  const { tryLock } = createRequire(import.meta.url)('fs-native-extensions') as { tryLock: (fd: number) => boolean };
  while (!tryLock(fd)) await setTimeout(Math.random() * longestWaitMs, undefined, { signal });
}

function unlessMissing(error: NodeJS.ErrnoException): undefined {
  if (error.code !== 'ENOENT') throw error;
}

async function textOf(journal: string): Promise<string> {
  return (await readFile(journal, 'latin1').catch(unlessMissing)) ?? '';
}

/** A file that is renamed into place has a new inode, which with its time tells it from every earlier one. */
async function versionOf(file: string): Promise<string> {
  const found = await stat(file, { bigint: true }).catch(unlessMissing);
  return found ? `${found.ino}-${found.mtimeNs}` : absent;
}

function attemptsIn(journal: string): { key: string; version: string; at: number }[] {
  return Array.from(journal.matchAll(/^(\w+) (\S+) (\d+);$/gm), ([, key = '', version = '', at]) => ({
    key,
    version,
    at: Number(at),
  }));
}

/** Whether this part alone covers all that must be remembered. */
function isFull(journal: string): boolean {
  const lines = journal.split('\n', remembered.attempts + 1);
  const [first] = lines.length > remembered.attempts ? attemptsIn(lines.join('\n')) : [];
  return first !== undefined && Date.now() - first.at > remembered.ms;
}

function tookEffect(key: string, journal: string, current: string): boolean {
  if (!journal.includes(key)) return false;
  const attempts = attemptsIn(journal);
  // What was written before the file was last missing is gone with it.
  const lastMissing = attempts.findLastIndex(({ version }) => version === absent);
  const since = attempts.slice(Math.max(0, lastMissing));
  return since.some((each, at) => each.key === key && each.version !== (since[at + 1]?.version ?? current));
}
