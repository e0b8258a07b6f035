// Node takes about a millisecond for each file that it loads, so the plain JavaScript that most commands need is bundled.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Plugin } from 'esbuild';
import { root } from './dist.ts';

type Manifest = Record<'dependencies' | 'optionalDependencies', Record<string, string>>;

const manifest = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8')) as Manifest;

/** XState is installed only for its types, which are part of ours. */
const installed = Object.keys({ ...manifest.dependencies, ...manifest.optionalDependencies }).filter(
  (name) => name !== 'xstate',
);

/** `import` would scan the text of these for their exports first, or take a build of many files. */
const quickerByRequire = ['@duckdb/node-bindings', 'lmdb'];

/** Bundled CommonJS needs a `require` for what is left out. */
export const requireBanner =
  "import { createRequire as requireFrom } from 'node:module'; const require = requireFrom(import.meta.url);";

/** Leaves out of the bundle what is installed with the package. */
export const installedPackages: Plugin = {
  name: 'installed-packages',
  setup(bundler): void {
    bundler.onResolve({ filter: new RegExp(`^(${installed.join('|')})(/|$)`) }, ({ path, kind }) =>
      kind !== 'require-call' && quickerByRequire.includes(path) ? { path, namespace: 'required' } : { external: true },
    );
    bundler.onLoad({ filter: /./, namespace: 'required' }, ({ path }) => ({
      contents: `module.exports = require('${path}');`,
    }));
  },
};
