import { randomUUID } from 'node:crypto';
import { mkdirSync, readdirSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const root = fileURLToPath(new URL('..', import.meta.url));
export const dist = join(root, 'dist');

/** The package's modules, by their names in `dist`. */
export const libraries = {
  index: 'libs/runtime/src/index.ts',
  connectors: 'libs/connectors/src/index.ts',
  sql: 'libs/sql/src/index.ts',
  testing: 'libs/testing/src/index.ts',
};

export const programs = { cli: 'services/cli/src/main.ts' };

/** A process that started from an earlier build may still import that build's chunks. */
const keepOldChunksMs = 15 * 60_000;

/** Replaces a file in one step, so that a process that runs from `dist` never reads half of it. */
export function writeToDist(name: string, content: string | Uint8Array, mode = 0o644): void {
  mkdirSync(dirname(join(dist, name)), { recursive: true });
  const draft = join(dist, `.${randomUUID()}.tmp`);
  writeFileSync(draft, content, { mode });
  renameSync(draft, join(dist, name));
}

export function removeOldChunks(): void {
  for (const name of readdirSync(dist).filter((name) => /\.js(\.map)?$/.test(name))) {
    const writtenAt = statSync(join(dist, name), { throwIfNoEntry: false })?.mtimeMs ?? 0;
    if (writtenAt < Date.now() - keepOldChunksMs) rmSync(join(dist, name), { force: true });
  }
}
