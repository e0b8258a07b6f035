import { spawnSync } from 'node:child_process';
import { existsSync, rmSync } from 'node:fs';
import { resolve } from 'node:path';
import { startProcess } from '../../support/processes.ts';
import { loopbackOnly, whyNoNamespace } from '../contest/namespace.ts';
import type { Peak } from '../core/peak-memory.ts';
import { wholeProcess } from './whole-process.ts';

export const daftVersion = '0.6.13';

/** Where Daft calls the function. */
export const daftPlaces = ['thread', 'process'] as const;

const home = resolve('.cache/daft');
const python = process.env.DAFT_PYTHON ?? resolve(home, 'bin/python');

function install(): void {
  console.error('Installing Daft…');
  const args = ['create', '--yes', '--quiet', '--prefix', home, '--channel', 'conda-forge', `getdaft=${daftVersion}`];
  const { status } = spawnSync('micromamba', args, { stdio: ['ignore', 'ignore', 'inherit'] });
  if (status !== 0) rmSync(home, { recursive: true, force: true });
}

/** Daft reports its use over the network unless it is told not to. So it is told, and also shut in. */
function startPython(...args: string[]): ReturnType<typeof startProcess> {
  const [program = '', ...wrapper] = loopbackOnly;
  return startProcess(program, [...wrapper, python, ...args], { env: { DO_NOT_TRACK: 'true' } });
}

/** Installs Daft if need be. Gives the reason if it cannot be run. */
export async function whyNoDaft(): Promise<string | undefined> {
  const reason = whyNoNamespace();
  if (reason !== undefined) return `It needs a network namespace, from unshare and ip on Linux: ${reason}`;
  if (!process.env.DAFT_PYTHON && !existsSync(python)) install();
  // The build from conda-forge does not know its own version, so the record of its package is asked too.
  const versions = `import daft, glob, sys; print(daft.__version__, glob.glob(sys.prefix + '/conda-meta/getdaft-*'))`;
  if ((await startPython('-c', versions).ended).stdout.includes(daftVersion)) return undefined;
  return `${python} has no Daft ${daftVersion}. Set DAFT_PYTHON to a Python that has, or put micromamba on the PATH.`;
}

export function daftRun(input: string, folder: string, place: string): Promise<Peak> {
  rmSync(folder, { recursive: true, force: true });
  return wholeProcess(() => startPython('test/bench/tables/daft_job.py', input, folder, place));
}
