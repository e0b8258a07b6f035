import { readdirSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { build, type Plugin } from 'esbuild';
import { dist, libraries, programs, removeOldChunks, root, writeToDist } from './dist.ts';
import { installedPackages, requireBanner } from './installed-packages.ts';
import { licenceNotices } from './licence-notices.ts';

/**
 * Errors are matched by the name of their class, which bundling may change. esbuild's `keepNames` would also redefine the
 * name of every named closure each time one is made, which hot paths cannot afford.
 */
const keepClassNames: Plugin = {
  name: 'keep-class-names',
  setup(bundler): void {
    bundler.onLoad({ filter: /\.ts$/ }, async ({ path }) => {
      const source = await readFile(path, 'utf8');
      const names = Array.from(source.matchAll(/^(?:export )?(?:abstract )?class (\w+)/gm), ([, name = '']) => name);
      const pins = names.map((name) => `\nObject.defineProperty(${name}, 'name', { value: '${name}' });`);
      return { contents: source + pins.join(''), loader: 'ts' };
    });
  },
};

/** Writes the JavaScript of `dist`. It is one flat directory, so every chunk finds an entry at `./<name>.entry.js`. */
export async function bundleCode(): Promise<void> {
  const entryPoints = { ...libraries, ...programs, ...threadEntries() };
  const { outputFiles, metafile } = await build({
    absWorkingDir: root,
    entryPoints,
    outdir: dist,
    tsconfig: 'tsconfig.base.json',
    bundle: true,
    splitting: true,
    banner: { js: requireBanner },
    format: 'esm',
    platform: 'node',
    target: 'node20.19',
    sourcemap: true,
    plugins: [keepClassNames, installedPackages],
    metafile: true,
    write: false,
    logLevel: 'silent',
  });

  // Chunks go first, so that no entry is ever there without what it imports.
  const isEntry = (path: string): boolean => basename(path, '.js') in entryPoints;
  for (const { path, contents } of outputFiles.toSorted((a, b) => Number(isEntry(a.path)) - Number(isEntry(b.path)))) {
    writeToDist(basename(path), contents, basename(path, '.js') in programs ? 0o755 : 0o644);
  }
  writeToDist('licences.txt', licenceNotices(metafile));
  removeOldChunks();
}

/** The files that threads and child processes start from. */
function threadEntries(): Record<string, string> {
  const entries: Record<string, string> = {};
  for (const file of readdirSync(join(root, 'libs'), { recursive: true, encoding: 'utf8' })) {
    if (!/^[^\\/]+[\\/]src[\\/].*\.entry\.ts$/.test(file)) continue;
    const name = basename(file, '.ts');
    const other = entries[name];
    if (other) throw new Error(`${other} and libs/${file} would both be dist/${name}.js. Rename one.`);
    entries[name] = join('libs', file);
  }
  return entries;
}
