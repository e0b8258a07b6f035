import { readdir, realpath, type Dirent, type Stats } from 'node:fs';
import { realpath as realPathOf, stat } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { UsageError } from '@spillway/base';
import { extensionOf, formatNamed, formatOf, knownExtensions } from '../format.ts';
import type { ReadOptions } from '../options.ts';
import { unreadable } from '../problems.ts';

/** A file, a folder or a pattern, or several. */
export type Paths = string | readonly string[];

export interface ListOptions extends Pick<ReadOptions, 'format'> {
  /** A file that is yet to be written. It is listed if it would then be read. */
  readonly planned?: string;
}

/** A folder's files of these kinds may hold some of its rows, so they are refused rather than passed over. */
const unreadableData = /\.(xlsx?|xlsm|ods|zip|7z|tar|tgz|zst|bz2|xz|lz4|snappy|avro|orc|arrow|feather)$/i;

export function hasWildcard(path: string): boolean {
  return /[*?[{]/.test(path);
}

function statOf(path: string): Promise<Stats | undefined> {
  return stat(path).catch(() => undefined);
}

/**
 * The files that `readRows` reads, in its order: that of `paths`, and within a folder or a pattern that of their names. A file
 * that comes up twice is listed once. Rejects with a `UsageError` if a folder or a pattern gives no file.
 */
export async function listFiles(paths: Paths, options: ListOptions = {}): Promise<string[]> {
  const files = new Map<string, string>();
  for (const path of [paths].flat()) {
    const stats = await statOf(path);
    const found =
      !stats && hasWildcard(path)
        ? await matchesOf(path, options)
        : stats?.isDirectory()
          ? await filesIn(path, options)
          : [path];
    for (const file of found) {
      const real = await realPathOf(file).catch(() => file);
      if (!files.has(real)) files.set(real, file);
    }
  }
  return [...files.values()];
}

async function filesIn(folder: string, { format: stated, planned }: ListOptions): Promise<string[]> {
  const all = await search(folder, '**', planned);
  const wanted = stated && formatOf(folder, stated);
  const known = all.filter((file) => {
    const format = formatNamed(extensionOf(file));
    return format && (!wanted || format === wanted);
  });
  const files = wanted && known.length === 0 ? all : known;
  const other = all.find((file) => unreadableData.test(file));
  if (other !== undefined) {
    const fix = 'Convert it or move it away, or choose the files with a pattern.';
    throw new UsageError(`${other} may hold rows of its folder, and is of a kind that cannot be read. ${fix}`);
  }
  if (files.length > 0) return files;
  throw new UsageError(
    all.length === 0
      ? `${folder}: this folder has no files, apart from any whose names start with . or _. Name another.`
      : `${folder}: no file in this folder has a known extension (${knownExtensions}). To read files like ${basename(all[0] as string)}, set format.`,
  );
}

async function matchesOf(pattern: string, { planned }: ListOptions): Promise<string[]> {
  // The folders at its start are taken as they are named, if they exist.
  let [folder, rest] = ['', pattern];
  for (const part of pattern.match(/[^/]*\//g) ?? []) {
    if (!(await statOf(folder + part))) break;
    [folder, rest] = [folder + part, rest.slice(part.length)];
  }
  if (!hasWildcard(rest)) return [pattern];
  const files = await search(folder || '.', rest.replace(/^!|[()|]/g, '\\$&'), planned);
  if (files.length > 0) return files;
  throw new UsageError(`${pattern}: no file has this name, or matches it as a pattern. Correct it.`);
}

/** Hidden files and folders are left out, as are those like `_SUCCESS`, unless the pattern asks for such a name. */
async function search(folder: string, pattern: string, planned: string | undefined): Promise<string[]> {
  const { glob } = await import('tinyglobby');
  const problems: UsageError[] = [];
  const fs = {
    // The library would pass over what it cannot list or follow, and so over rows.
    readdir: ((path: string, options: { withFileTypes: true }, done: (...result: unknown[]) => void) =>
      readdir(path, options, (error, entries) => {
        if (error && error.code !== 'ENOENT' && error.code !== 'ENOTDIR') problems.push(unreadable(path, error));
        else if (!error && entries.some(({ name }) => name === '_delta_log')) problems.push(deltaTableAt(path));
        if (error || planned === undefined) done(error, entries);
        else void entriesFor(planned, path).then((more) => done(null, [...entries, ...more]));
      })) as typeof readdir,
    realpath: ((path: string, done: (...result: unknown[]) => void) =>
      realpath(path, (error, real) => {
        if (error && formatNamed(extensionOf(path)) && !/^[._]/.test(basename(path)))
          problems.push(unreadable(path, error));
        done(error, real);
      })) as typeof realpath,
  };
  const ignore = /(^|\/)_/.test(pattern) ? [] : ['**/_*', '**/_*/**'];
  const names = await glob(pattern, { cwd: folder, ignore, expandDirectories: false, fs });
  if (problems[0]) throw problems[0];
  return inNameOrder(names).map((name) => join(folder, name));
}

/** What the listing of `folder` would gain if `file` were written. */
async function entriesFor(file: string, folder: string): Promise<Partial<Dirent>[]> {
  const [own, other] = await Promise.all([dirname(file), folder].map((path) => realPathOf(path).catch(() => path)));
  return own === other ? [{ name: basename(file), isFile: () => true }] : [];
}

function deltaTableAt(folder: string): UsageError {
  return new UsageError(
    `${folder} is a Delta table, whose files also hold rows that were deleted or replaced. Export it as Parquet.`,
  );
}

/** `part-2` comes before `part-10`. Unlike a collator's, the order is the same on every machine. */
function inNameOrder(names: readonly string[]): string[] {
  const keyOf = (name: string): string =>
    name.replace(/\d+/g, (digits) => digits.padStart(32, '0')).replaceAll('/', '\x01');
  const keyed = names.map((name) => ({ name, key: `${keyOf(name)}\0${name}` }));
  return keyed.sort((one, other) => (one.key < other.key ? -1 : 1)).map(({ name }) => name);
}
