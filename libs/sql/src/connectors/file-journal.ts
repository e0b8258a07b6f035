import { mkdir, open, readdir, readFile, realpath, rename, stat, type FileHandle } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { basename, dirname, join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { syncFolder } from '@spillway/connectors/duckdb';
import type { Context } from '@spillway/graph';
import { digest } from '@spillway/values';
import pLimit, { type LimitFunction } from 'p-limit';

const longestWaitMs = 50;
const absent = 'absent';
/** An attempt goes to the archive, which only a replay reads, once both have passed. */
const recent = { ms: 7 * 24 * 60 * 60 * 1000, attempts: 1000 };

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
      await attempt(file, folder, ctx, replace);
    } finally {
      await guard.close();
    }
  });
}

/** The journal's parts are `archive-1`, `archive-2` and so on, then `older` and `newer`. */
async function attempt(file: string, folder: string, ctx: Context, replace: () => Promise<void>): Promise<void> {
  const key = digest(ctx.idempotencyKey);
  const [older, newer] = [join(folder, 'older'), join(folder, 'newer')];
  const [version, olderText, newerText] = await Promise.all([versionOf(file), textOf(older), textOf(newer)]);
  const archived = ctx.revision > 1 ? await archivedAbout(key, folder) : '';
  if (version !== absent && tookEffect(key, archived + olderText + newerText, version)) return;
  const isFilled = isFull(newerText);
  if (isFilled) {
    await rename(older, join(folder, `archive-${(await archiveSize(folder)) + 1}`)).catch(unlessMissing);
    await rename(newer, older);
  }
  await record(newer, key, version);
  if (isFilled || newerText === '') for (const each of [folder, dirname(folder)]) await syncFolder(each);
  try {
    await replace();
  } catch (error) {
    // Otherwise whoever mends the file by hand would make this attempt look as if it had taken effect.
    await record(newer, 'failed', await versionOf(file));
    throw error;
  }
}

async function archiveSize(folder: string): Promise<number> {
  return Math.max(0, ...(await readdir(folder)).map((name) => Number(/^archive-(\d+)$/.exec(name)?.[1] ?? 0)));
}

/** The parts that bear on `key`, and of each other part the first line, which tells how the attempt before it ended. */
async function archivedAbout(key: string, folder: string): Promise<string> {
  const size = await archiveSize(folder);
  let journal = '';
  for (let part = 1; part <= size; part++) {
    const text = await textOf(join(folder, `archive-${part}`));
    journal += text.includes(key) || text.includes(absent) ? text : text.slice(0, text.indexOf(';') + 1);
  }
  return journal;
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

/** Whether this part alone covers all that is recent. */
function isFull(journal: string): boolean {
  const lines = journal.split('\n', recent.attempts + 1);
  const [first] = lines.length > recent.attempts ? attemptsIn(lines.join('\n')) : [];
  return first !== undefined && Date.now() - first.at > recent.ms;
}

function tookEffect(key: string, journal: string, current: string): boolean {
  if (!journal.includes(key)) return false;
  const attempts = attemptsIn(journal);
  // What was written before the file was last missing is gone with it.
  const lastMissing = attempts.findLastIndex(({ version }) => version === absent);
  const since = attempts.slice(Math.max(0, lastMissing));
  return since.some((each, at) => each.key === key && each.version !== (since[at + 1]?.version ?? current));
}
