import { createRequire } from 'node:module';
import { pathToFileURL } from 'node:url';
import type * as Jiti from 'jiti';

export type Exports = Record<string, unknown>;

/** Imports a user's module, in TypeScript or in either kind of JavaScript. */
export function importFile(file: string): Promise<Exports> {
  if (!file.endsWith('.mjs')) return importByJiti(file);
  // jiti too would leave it to Node, and step in only if that fails, as when it imports TypeScript.
  return (import(pathToFileURL(file).href) as Promise<Exports>).catch(() => importByJiti(file));
}

function importByJiti(file: string): Promise<Exports> {
  // `import` would first scan all its text for exports.
  const { createJiti } = createRequire(import.meta.url)('jiti') as typeof Jiti;
  return createJiti(file, { interopDefault: false }).import(file);
}
