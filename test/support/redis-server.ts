import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { unpackFromDebian } from './debian-packages.ts';
import { freePorts } from './nats-server.ts';
import { untilReady } from './until-ready.ts';

export interface RedisServer {
  /** Without credentials. */
  readonly url: string;
  readonly port: number;
  /** Freezes the server, leaving its connections open. */
  pause(): Promise<void>;
  resume(): Promise<void>;
  /** Ends the server if it runs, and starts an empty one on the same port. */
  restart(): Promise<void>;
  stop(): Promise<void>;
}

interface Running {
  signal(signal: NodeJS.Signals): Promise<unknown>;
  end(): Promise<unknown>;
}

type Launch = (port: number, settings: string[]) => Promise<Running>;

const CACHE = fileURLToPath(new URL('../../.cache', import.meta.url));
const READY = 'Ready to accept connections';
const START_MS = 20_000;

const run = promisify(execFile);
let launcher: Promise<Launch> | undefined;

/** Starts an empty Redis on loopback. Rejects, saying how to get one, if none can be had. */
export async function startRedis({ password }: { readonly password?: string } = {}): Promise<RedisServer> {
  const launch = await (launcher ??= chooseLauncher());
  const [port] = (await freePorts(1)) as [number];
  const settings = ['--save', '', ...(password ? ['--requirepass', password] : [])];
  let running: Running | undefined = await launch(port, settings);
  const stop = async (): Promise<void> => {
    await running?.end();
    running = undefined;
  };
  return {
    url: `redis://127.0.0.1:${port}`,
    port,
    pause: async () => void (await running?.signal('SIGSTOP')),
    resume: async () => void (await running?.signal('SIGCONT')),
    async restart() {
      await stop();
      running = await launch(port, settings);
    },
    stop,
  };
}

function succeeds(command: string, argument: string): Promise<boolean> {
  return run(command, [argument], { timeout: 5000 }).then(
    () => true,
    () => false,
  );
}

async function chooseLauncher(): Promise<Launch> {
  const chosen = process.env.REDIS_SERVER_BIN;
  const cached = join(CACHE, 'redis', 'redis-server');
  for (const binary of chosen ? [chosen] : ['redis-server', cached]) {
    if (await succeeds(binary, '--version')) return asProcess(binary);
  }
  if (chosen) throw new Error(`REDIS_SERVER_BIN is ${chosen}, which does not run. Correct it or unset it.`);
  let reason = 'this is not Debian';
  if (existsSync('/etc/debian_version')) {
    reason = await fetchFromDebian().then(() => 'the fetched server does not run', String);
    if (await succeeds(cached, '--version')) return asProcess(cached);
  }
  if (await succeeds('docker', 'info')) return asContainer;
  throw new Error(
    `These tests need redis-server. None could be fetched (${reason.trim()}), and Docker is not running. ` +
      'Install one (apt install redis-server, brew install redis), or set REDIS_SERVER_BIN to it.',
  );
}

async function fetchFromDebian(): Promise<void> {
  // Debian's redis-server is a link to redis-check-rdb, which acts on the name that it is called by.
  const script = [
    '#!/bin/bash',
    'here=$(dirname "$0")',
    'export LD_LIBRARY_PATH=$(printf %s: "$here"/usr/lib/*-linux-*)$here/usr/lib',
    'exec -a redis-server "$here/usr/bin/redis-check-rdb" "$@"',
  ];
  await unpackFromDebian(['redis-tools'], join(CACHE, 'redis'));
  await writeFile(join(CACHE, 'redis', 'redis-server'), script.join('\n'), { mode: 0o755 });
}

function asProcess(binary: string): Launch {
  return async (port, settings) => {
    const child = spawn(
      binary,
      [
        '--bind',
        '127.0.0.1',
        '--port',
        String(port),
        '--dbfilename',
        `spillway-${port}.rdb`,
        '--dir',
        tmpdir(),
        ...settings,
      ],
      {
        stdio: ['ignore', 'pipe', 'inherit'],
      },
    );
    const kill = (): boolean => child.kill('SIGKILL');
    process.on('exit', kill);
    const exited = once(child, 'close').finally(() => process.off('exit', kill));
    const timer = setTimeout(kill, START_MS);
    await untilReady('redis-server', child.stdout, READY, exited).finally(() => clearTimeout(timer));
    return {
      signal: async (signal) => child.kill(signal),
      end() {
        kill();
        return exited;
      },
    };
  };
}

async function asContainer(port: number, settings: string[]): Promise<Running> {
  const { GenericContainer, Wait } = await import('testcontainers');
  class LoopbackContainer extends GenericContainer {
    protected override async beforeContainerCreated(): Promise<void> {
      // Ports are published on every interface otherwise.
      this.hostConfig.PortBindings = { '6379/tcp': [{ HostIp: '127.0.0.1', HostPort: String(port) }] };
    }
  }
  const container = await new LoopbackContainer('redis:7-alpine')
    .withExposedPorts({ container: 6379, host: port })
    .withCommand(['redis-server', ...settings])
    .withWaitStrategy(Wait.forLogMessage(READY))
    .start();
  return {
    signal: (signal) => run('docker', ['kill', '--signal', signal, container.getId()]),
    end: () => container.stop({ timeout: 0 }),
  };
}
