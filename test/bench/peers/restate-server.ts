import { createRequire } from 'node:module';
import { networkInterfaces, tmpdir } from 'node:os';
import { join } from 'node:path';
import { startProcess } from '../../support/processes.ts';
import type { Server } from '../contest/system.ts';
import { versionOf } from './version.ts';

/** The namespace is ours alone, so the usual ports are free. */
export const ports = { ingress: 8080, admin: 9070, worker: 9080 };

/** Refuses to start where there is any interface but loopback. */
export async function serve(): Promise<Server> {
  if (Object.keys(networkInterfaces()).join() !== 'lo') {
    throw new Error('Restate opens a UDP port on every interface. Start it in a namespace that has only loopback.');
  }
  // The package's own launcher would stand between us and the process to end.
  const binary = `@restatedev/restate-server-${process.platform}-${process.arch}/bin/restate-server`;
  const settings = {
    'base-dir': join(tmpdir(), 'restate'),
    'default-num-partitions': '1',
    'listen-mode': 'tcp',
    'bind-ip': '127.0.0.1',
    'advertised-host': '127.0.0.1',
    'log-filter': 'error',
  };
  const { child, ended } = startProcess(
    createRequire(import.meta.url).resolve(binary),
    ['--no-logo', ...Object.entries(settings).map(([name, value]) => `--${name}=${value}`)],
    { env: { RESTATE_DISABLE_TELEMETRY: 'true', DO_NOT_TRACK: '1' } },
  );
  process.once('exit', () => child.kill('SIGKILL'));
  void ended.then(({ stdout, stderr }) => {
    if (!child.killed) throw new Error(`restate-server ended:\n${stdout}${stderr}`);
  });
  const versions = `${versionOf('@restatedev/restate-server')}, ${versionOf('@restatedev/restate-sdk')}`;
  return {
    address: `http://127.0.0.1:${ports.ingress}`,
    about: `${versions}, one partition, each commit synced, finished journals not kept`,
    close: () => (child.kill('SIGKILL'), ended),
  };
}
