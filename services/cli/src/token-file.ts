import { randomBytes, randomUUID } from 'node:crypto';
import { constants, existsSync } from 'node:fs';
import { link, mkdir, open, rm, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, isAbsolute, join } from 'node:path';
import { UsageError } from '@spillway/base';

/** It is the user's and not a project's, so that it is the same from any folder and for either engine. */
export function tokenFile(): string {
  const { XDG_STATE_HOME: state = '' } = process.env;
  return join(isAbsolute(state) ? state : join(homedir(), '.local', 'state'), 'spillway', 'token');
}

/**
 * The token in `file`, which is made if it is not there. Processes that race to make it all get the same one.
 * Rejects with a `UsageError` if it cannot be made or read, or if someone else may know it.
 */
export async function keptToken(file: string): Promise<string> {
  try {
    if (!existsSync(file)) await create(file);
    return await read(file);
  } catch (cause) {
    if (cause instanceof UsageError) throw cause;
    const fix = 'Set XDG_STATE_HOME to a folder of your own, or set SPILLWAY_TOKEN.';
    throw new UsageError(`Cannot keep a token in ${file}: ${(cause as Error).message}. ${fix}`, { cause });
  }
}

async function create(file: string): Promise<void> {
  await mkdir(dirname(file), { recursive: true, mode: 0o700 });
  // A home folder may be a repository too.
  await writeFile(join(dirname(file), '.gitignore'), '*\n');
  const draft = `${file}.${randomUUID()}.tmp`;
  try {
    await writeFile(draft, `${randomBytes(32).toString('hex')}\n`, { flag: 'wx', mode: 0o600, flush: true });
    // Unlike a rename, a link fails if another process was first.
    await link(draft, file);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error;
  } finally {
    await rm(draft, { force: true });
  }
}

async function read(file: string): Promise<string> {
  const untrusted = (why: string): UsageError =>
    new UsageError(`The token file ${file} is not trusted: ${why}. Delete it, and a new token is made.`);
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  const handle = await open(file, constants.O_RDONLY | constants.O_NONBLOCK);
  try {
    const stats = await handle.stat();
    if (!stats.isFile()) throw untrusted('it is not a file');
    // Windows has no owner ids or modes, and keeps other users out of the whole home folder.
    if (process.geteuid) {
      if (stats.uid !== process.geteuid()) throw untrusted('another user owns it');
      if (stats.mode & 0o077) throw untrusted('other users may read or change it');
    }
    const token = (await handle.readFile('utf8')).trim();
    if (!/^[\da-f]{64}$/.test(token)) throw untrusted('it does not hold a token that Spillway made');
    return token;
  } finally {
    await handle.close();
  }
}
