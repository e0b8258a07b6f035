import { constants, createWriteStream } from 'node:fs';
import { access, chmod, open, realpath, rename, stat } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { createGzip } from 'node:zlib';
import { syncDirectory, UsageError } from '@spillway/base';
import { formatOf, type Format } from './format.ts';
import { reasonOf } from './problems.ts';
import { inWorkFolder } from './work-folder.ts';

/** Where a writer works. */
export interface Draft {
  /** The name that the user gave, for messages. */
  readonly path: string;
  /** The file to create. */
  readonly file: string;
  /** A second name, for a file that is thrown away. */
  readonly scratch: string;
}

/** Text is written in pieces of about this length, since a batch of wide rows may not fit in one string. */
export const pieceLength = 1024 * 1024;

function isGzip(path: string): boolean {
  return /\.gz$/i.test(path);
}

/** As `formatOf`, but it throws for Parquet in gzip, which no reader expects. */
export function outputFormatOf(path: string, stated: string | undefined): Format {
  const format = formatOf(path, stated);
  if (format !== 'parquet' || !isGzip(path)) return format;
  throw new UsageError(`${path}: Parquet is compressed already, and its readers cannot open it in gzip. Remove .gz.`);
}

/** Writes over the draft's file, in gzip if the output's name ends in `.gz`. It passes on what `pieces` throws. */
export function writeText({ path, file }: Draft, pieces: AsyncIterable<string>): Promise<void> {
  // With room for a few pieces, the next is made while the last is being written.
  const highWaterMark = 4 * pieceLength;
  const output = createWriteStream(file, { highWaterMark });
  const closed = new Promise<void>((resolve) => output.once('close', resolve));
  const written = isGzip(path)
    ? pipeline(pieces, createGzip({ chunkSize: pieceLength }), output)
    : pipeline(pieces, output);
  // A failed attempt must have let go of the file before the next opens it.
  return written.finally(() => closed);
}

interface Target {
  readonly file: string;
  /** The permissions of the file being replaced. */
  readonly mode: number | undefined;
}

function unlessMissing(error: NodeJS.ErrnoException): undefined {
  if (error.code !== 'ENOENT') throw error;
}

/** Follows links, and throws a UsageError unless a file can be put there. */
export async function findTarget(path: string): Promise<Target> {
  try {
    const existing = await stat(path).catch(unlessMissing);
    if (existing ? !existing.isFile() : /[/\\]$/.test(path)) throw new Error('it is not a regular file');
    const file = existing ? await realpath(path) : resolve(path);
    if (existing) await access(file, constants.W_OK);
    await access(dirname(file), constants.W_OK | constants.X_OK);
    return { file, mode: existing?.mode };
  } catch (cause) {
    throw new UsageError(
      `${path} cannot be written: ${reasonOf(cause)}. Name a file in a writable folder that exists.`,
      {
        cause,
      },
    );
  }
}

/** Makes a folder's names safe from a power cut, unless its file system cannot do that, or it may be written but not read. */
export async function syncFolder(folder: string): Promise<void> {
  try {
    await syncDirectory(folder);
  } catch (error) {
    if (!['EINVAL', 'ENOTSUP', 'EACCES', 'EPERM'].includes((error as NodeJS.ErrnoException).code ?? '')) throw error;
  }
}

/** Has `write` make a file beside `path`, then renames it into place, on disk. On a failure before that, `path` is untouched. */
export async function writeWhole(path: string, write: (draft: Draft) => Promise<void>): Promise<void> {
  const target = await findTarget(path);
  await inWorkFolder(dirname(target.file), async (folder) => {
    const file = join(folder, 'output');
    await write({ path, file, scratch: join(folder, 'scratch') });
    const handle = await open(file, 'r+');
    await handle.sync().finally(() => handle.close());
    if (target.mode !== undefined) await chmod(file, target.mode);
    await rename(file, target.file);
  });
  await syncFolder(dirname(target.file));
}
