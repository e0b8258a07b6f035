import { copyFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import type * as Spillway from 'spillway';
import { root } from '../../../scripts/dist.ts';
import { startProcess, type Started } from '../../support/processes.ts';
import { unpack } from '../formats/archive.ts';

/** The JavaScript of the package spillway@0.1.0, from `make-release.ts`. */
export const releaseArchive = join(import.meta.dirname, 'spillway-0.1.0.json.br');

export interface Release {
  readonly openRuntime: typeof Spillway.openRuntime;
  /** Starts `spillway worker` with the pipelines of `pipelines.ts`. */
  startWorker(args: readonly string[], env: Record<string, string>): Started;
}

/** Makes `dir` a project that has Spillway 0.1.0 installed, with this project's copies of its dependencies. */
export async function installRelease(dir: string): Promise<Release> {
  const home = join(dir, 'node_modules', 'spillway');
  unpack(releaseArchive, home);
  symlinkSync(join(root, 'node_modules'), join(home, 'node_modules'), 'junction');
  writeFileSync(join(dir, 'package.json'), '{ "type": "module" }');
  copyFileSync(join(import.meta.dirname, 'pipelines.ts'), join(dir, 'pipelines.ts'));
  const { openRuntime } = (await import(pathToFileURL(join(home, 'dist', 'index.js')).href)) as typeof Spillway;
  const command = [join(home, 'dist', 'cli.js'), 'worker', 'pipelines.ts'];
  return {
    openRuntime,
    startWorker: (args, env) => startProcess(process.execPath, [...command, ...args], { cwd: dir, env }),
  };
}
