// Finds the files that a module is made of by reading their text, since Node does not tell what a module has imported.
import { existsSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { createRequire, isBuiltin } from 'node:module';
import { dirname, join, relative, resolve, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import type * as Jiti from 'jiti';
import { hashOf } from './job-key.ts';

/** A hash of each file, by its path from the module's folder. */
export type Code = Readonly<Record<string, string>>;

/** It also matches in comments, which at worst counts a file too many. */
const imports = /\b(?:from|import|require)(?:\s|\(|\/\*.*?\*\/)*(['"`])([^'"`\n]+)\1/gi;

/** The module and every file that it imports, directly or not, but for installed packages. */
export function codeOf(module: string): Code {
  const root = realpathSync(module);
  const files = new Set([root]);
  const code: Record<string, string> = {};
  for (const file of files) {
    const text = readFileSync(file, 'latin1');
    code[relative(dirname(root), file)] = hashOf(text);
    if (!/\.([cm]?[jt]sx?|sql)$/i.test(file)) continue;
    for (const [, , name = ''] of text.matchAll(imports)) {
      const found = localFile(Buffer.from(name, 'latin1').toString(), file);
      if (found) files.add(found);
    }
  }
  return code;
}

/** The files that differ, or that only one of the two has. */
export function changesBetween(before: Code, after: Code): string[] {
  return Object.keys({ ...before, ...after }).filter((file) => before[file] !== after[file]);
}

function localFile(name: string, importer: string): string | undefined {
  const isSql = /\.sql$/i.test(importer);
  if (isSql && !/\.[cm]?[jt]s$/.test(name)) return undefined;
  const isPath = isSql || /^\.{0,2}\//.test(name);
  try {
    if (!isPath && (isBuiltin(name) || isInstalled(name, importer))) return undefined;
    const exact = resolve(dirname(importer), name);
    const isExact = isPath && statSync(exact, { throwIfNoEntry: false })?.isFile();
    const file = realpathSync(isExact ? exact : resolved(name, importer));
    return statSync(file).isFile() && (!isInNodeModules(file) || isInNodeModules(importer)) ? file : undefined;
  } catch {
    // It is not an import after all, or one that fails when it is reached.
    return undefined;
  }
}

/** A package of the same workspace is a link to a folder outside `node_modules`, and so is local. */
function isInstalled(name: string, importer: string): boolean {
  const own = name.split('/', name.startsWith('@') ? 2 : 1).join('/');
  if (own === 'spillway') return true;
  const folders = createRequire(importer).resolve.paths(own) ?? [];
  const folder = folders.map((modules) => join(modules, own)).find(existsSync);
  return folder !== undefined && isInNodeModules(realpathSync(folder));
}

/** As the loader of modules does it, which adds extensions and takes `.js` for `.ts`. */
function resolved(name: string, importer: string): string {
  const { createJiti } = createRequire(import.meta.url)('jiti') as typeof Jiti;
  return fileURLToPath(createJiti(importer).esmResolve(name));
}

function isInNodeModules(path: string): boolean {
  return path.split(sep).includes('node_modules');
}
