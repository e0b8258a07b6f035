import { execSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { bundle } from '../bundle.ts';
import type { Entrant } from './contest.ts';
import { loopbackOnly, whyNoNamespace } from './namespace.ts';

const home = 'test/bench/peers';
const bundles = '.cache/peers';

function install(): void {
  const lock = readFileSync(join(home, 'package-lock.json'), 'utf8');
  const installed = join(home, 'node_modules', '.installed-lock');
  if (existsSync(installed) && readFileSync(installed, 'utf8') === lock) return;
  console.error('Installing the peers…');
  execSync('npm ci --ignore-scripts --no-audit --no-fund --loglevel=error', {
    cwd: home,
    stdio: ['ignore', 'ignore', 'inherit'],
  });
  writeFileSync(installed, lock);
}

/** Lets the bundles find the peers' packages. */
function link(): void {
  const path = join(bundles, 'node_modules');
  mkdirSync(bundles, { recursive: true });
  rmSync(path, { force: true });
  symlinkSync(resolve(home, 'node_modules'), path, 'junction');
}

const programOf = (name: string) => bundle(join(home, `${name}.ts`), bundles);

/** Restate opens a UDP port on every interface, whatever its settings, so its client, worker and server are shut in. */
function restate(): Entrant[] {
  const reason = whyNoNamespace();
  const env = { RESTATE_LOGGING: 'ERROR' };
  if (reason === undefined) return [{ name: 'Restate', program: programOf('restate'), wrapper: loopbackOnly, env }];
  console.log(`WARNING: RESTATE IS LEFT OUT. It needs a network namespace, from unshare and ip on Linux: ${reason}`);
  return [];
}

export interface Peers {
  readonly durable: Entrant[];
  readonly notDurable: Entrant[];
  readonly isRestateLeftOut: boolean;
}

/** Installs the peers if need be. */
export function preparePeers(): Peers {
  install();
  link();
  const restates = restate();
  return {
    durable: [{ name: 'BullMQ', program: programOf('bullmq') }, ...restates],
    notDurable: [
      { name: 'Moleculer', program: programOf('moleculer') },
      { name: 'Moleculer, local', program: programOf('moleculer'), variant: 'local' },
    ],
    isRestateLeftOut: restates.length === 0,
  };
}
