import { join, parse } from 'node:path';
import { buildSync } from 'esbuild';

const built = new Set<string>();

/** Gives the path of `entry` as plain JavaScript, so that no compiler is counted in a process's time or memory. */
export function bundle(entry: string, folder = '.cache/bench'): string {
  const outfile = join(folder, `${parse(entry).name}.mjs`);
  if (!built.has(outfile)) {
    // Without the root's path aliases, `spillway` is the built package.
    const settings = { bundle: true, format: 'esm', platform: 'node', packages: 'external', tsconfigRaw: {} } as const;
    buildSync({ entryPoints: [entry], outfile, ...settings });
    built.add(outfile);
  }
  return outfile;
}
