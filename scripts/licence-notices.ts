import { readdirSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import type { Metafile } from 'esbuild';
import { root } from './dist.ts';

interface Manifest {
  readonly name: string;
  readonly version: string;
  readonly license: string;
  readonly main?: string;
}

function noticeOf(dir: string): string {
  const read = (file: string): string => readFileSync(join(dir, file), 'utf8').trim();
  const { name, version, license, main = 'index.js' } = JSON.parse(read('package.json')) as Manifest;
  const files = readdirSync(dir).filter((file) => /^(licen[cs]e|notice)/i.test(file));
  // A package with no such file may have its notice at the top of its code.
  const notice = files.map(read).join('\n\n') || /^\/\*[\s*]*Copyright[^]*?\*\//.exec(read(main))?.[0];
  if (!notice) throw new Error(`${name} is bundled, but has no licence notice to ship with it.`);
  return `${name} ${version} (${license})\n\n${notice}`;
}

/** The licence of each package that has code in this bundle. Throws if a package has none. */
export function licenceNotices({ outputs }: Metafile): string {
  const files = Object.values(outputs).flatMap(({ inputs }) => Object.keys(inputs));
  const dirs = new Set(files.flatMap((file) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(file) ?? []));
  const notices = [...dirs].sort().map((dir) => noticeOf(resolve(root, dir)));
  return `${notices.join(`\n\n${'-'.repeat(80)}\n\n`)}\n`;
}
