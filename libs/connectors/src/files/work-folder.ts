import { rmSync } from 'node:fs';
import { lstat, mkdtemp, readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { LRUCache } from 'lru-cache';

const prefix = '.spillway-tmp-';
/** The writer may be on another machine, so only time can tell that it has died. */
const abandonedAfterMs = 24 * 60 * 60_000;

const openFolders = new Set<string>();
/** Listing a large folder for each file written to it would be slow. */
const swept = new LRUCache<string, true>({ max: 1000, ttl: abandonedAfterMs / 24 });

export interface WorkFolder {
  readonly path: string;
  readonly remove: () => Promise<void>;
}

/** Makes a new, private folder in `parent`. It also removes those of killed processes. */
export async function openWorkFolder(parent: string): Promise<WorkFolder> {
  await sweep(parent);
  const path = await mkdtemp(join(parent, prefix));
  // process.exit() runs no finally block.
  if (openFolders.size === 0) process.on('exit', removeOpenFolders);
  openFolders.add(path);
  return {
    path,
    async remove() {
      await rm(path, { recursive: true, force: true });
      openFolders.delete(path);
      if (openFolders.size === 0) process.off('exit', removeOpenFolders);
    },
  };
}

/** Runs `work` with a new work folder, and then removes that. */
export async function inWorkFolder(parent: string, work: (folder: string) => Promise<void>): Promise<void> {
  const { path, remove } = await openWorkFolder(parent);
  await work(path).finally(remove);
}

function removeOpenFolders(): void {
  for (const folder of openFolders) rmSync(folder, { recursive: true, force: true });
}

/** Never fails: what cannot be listed or removed, such as another user's folder, is no reason not to write. */
async function sweep(parent: string): Promise<void> {
  if (swept.has(parent)) return;
  swept.set(parent, true);
  const names = await readdir(parent).catch(() => []);
  const folders = names.filter((name) => name.slice(0, -6) === prefix).map((name) => join(parent, name));
  await Promise.allSettled(folders.filter((folder) => !openFolders.has(folder)).map(removeIfAbandoned));
}

async function removeIfAbandoned(folder: string): Promise<void> {
  const paths = [folder, ...(await readdir(folder)).map((name) => join(folder, name))];
  const stats = await Promise.all(paths.map((path) => lstat(path)));
  if (stats.every(({ mtimeMs }) => mtimeMs < Date.now() - abandonedAfterMs)) await rm(folder, { recursive: true });
}
