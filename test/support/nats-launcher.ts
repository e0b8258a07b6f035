import { execFile, spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { promisify } from 'node:util';
import { fetchBinary, installedBinary, isAtLeast, releaseFor, type NatsBinary } from './nats-binary.ts';
import { untilReady } from './until-ready.ts';

export interface Launched {
  signal(signal: NodeJS.Signals): Promise<void>;
  /** Resolves once the server has exited. */
  end(signal: 'SIGTERM' | 'SIGKILL'): Promise<void>;
}

export interface Launcher {
  readonly version: string;
  /** Resolves once the server is ready for clients. */
  launch(configFile: string): Promise<Launched>;
}

const READY = 'Server is ready';
const ROUTING = 'Listening for route connections';
const START_MS = 20_000;

const run = promisify(execFile);
const launchers = new Map<string, Promise<Launcher>>();
const children = new Set<ChildProcess>();
process.on('exit', () => children.forEach((child) => child.kill('SIGKILL')));

/** An installed server, else a container where Docker runs, else a fetched server. Rejects if none can be had. */
export function launcherFor(minVersion: string): Promise<Launcher> {
  const launcher = launchers.get(minVersion) ?? chooseLauncher(minVersion);
  launchers.set(minVersion, launcher);
  return launcher;
}

async function chooseLauncher(minVersion: string): Promise<Launcher> {
  const installed = await installedBinary(minVersion);
  if (installed) return processLauncher(installed);
  const release = releaseFor(minVersion);
  if (isAtLeast(release, minVersion) && (await dockerSharesLoopback())) return containerLauncher(release);
  return processLauncher(await fetchBinary(minVersion));
}

function processLauncher({ path, version }: NatsBinary): Launcher {
  return {
    version,
    async launch(configFile) {
      // A server says that it is ready before it listens for its peers, and exits if that port has been taken.
      const ready = /^cluster \{/m.test(await readFile(configFile, 'utf8')) ? ROUTING : READY;
      const child = spawn(path, ['-c', configFile], { stdio: ['ignore', 'ignore', 'pipe'] });
      children.add(child);
      const exited = once(child, 'close').finally(() => children.delete(child));
      const timer = setTimeout(() => child.kill('SIGKILL'), START_MS);
      await untilReady('nats-server', child.stderr, ready, exited).finally(() => clearTimeout(timer));
      return {
        signal: async (signal) => void child.kill(signal),
        async end(signal) {
          child.kill(signal);
          child.kill('SIGCONT');
          await exited;
        },
      };
    },
  };
}

/** Servers listen on loopback and find each other there, which needs host networking. Docker Desktop has none. */
async function dockerSharesLoopback(): Promise<boolean> {
  if (process.platform !== 'linux') return false;
  const info = await run('docker', ['info', '--format', '{{.OperatingSystem}} {{.SecurityOptions}}'], {
    timeout: 5000,
  }).catch(() => undefined);
  return info !== undefined && !/Desktop|rootless/.test(info.stdout) && /\w/.test(info.stdout);
}

function containerLauncher(release: string): Launcher {
  return {
    version: release,
    async launch(configFile) {
      const { GenericContainer, Wait } = await import('testcontainers');
      const directory = dirname(configFile);
      const container = await new GenericContainer(`nats:${release}`)
        .withNetworkMode('host')
        .withUser(`${process.getuid?.()}:${process.getgid?.()}`)
        .withBindMounts([{ source: directory, target: directory }])
        .withCommand(['-c', configFile])
        .withWaitStrategy(Wait.forLogMessage(READY))
        .start();
      return {
        signal: async (signal) => void (await run('docker', ['kill', '--signal', signal, container.getId()])),
        end: async (signal) => void (await container.stop({ timeout: signal === 'SIGKILL' ? 0 : 10_000 })),
      };
    },
  };
}
