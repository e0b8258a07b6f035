// Node takes about a millisecond for each file that it loads, so the plain JavaScript that most commands need is bundled.
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import type { Plugin } from 'esbuild';
import { root } from './dist.ts';

type Manifest = Record<'dependencies' | 'optionalDependencies', Record<string, string>>;

const manifest = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8')) as Manifest;

/** XState is installed only for its types, which are part of ours. */
const installed = Object.keys({ ...manifest.dependencies, ...manifest.optionalDependencies }).filter(
  (name) => name !== 'xstate',
);

/**
 * These are required once, by a module that passes on their exports. An import of LMDB would load a build of many files, and each
 * import of DuckDB's client, which is CommonJS, would copy its hundreds of exports.
 */
const quickerByRequire = ['@duckdb/node-api', 'lmdb'];

/** Bundled CommonJS needs a `require` for what is left out. */
export const requireBanner =
  "import { createRequire as requireFrom } from 'node:module'; const require = requireFrom(import.meta.url);";

/** Leaves out of the bundle what is installed with the package. */
export const installedPackages: Plugin = {
  name: 'installed-packages',
  setup(bundler): void {
    bundler.onResolve({ filter: new RegExp(`^(${quickerByRequire.join('|')})$`) }, ({ path, kind }) =>
      kind === 'require-call' ? undefined : { path, namespace: 'required' },
    );
    bundler.onResolve({ filter: new RegExp(`^(${installed.join('|')})(/|$)`) }, () => ({ external: true }));
    bundler.onLoad({ filter: /./, namespace: 'required' }, ({ path }) => {
      const names = Object.keys(createRequire(import.meta.url)(path) as object).filter((name) => name !== 'default');
      return { contents: `export const { ${names.join()} } = require('${path}');`, resolveDir: root };
    });
  },
};
