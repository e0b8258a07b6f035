import { once } from 'node:events';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { createServer, type AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { RELEASE } from './nats-binary.ts';
import { launcherFor, type Launched } from './nats-launcher.ts';

export interface NatsServerOptions {
  /** Default true. */
  readonly jetstream?: boolean;
  readonly minVersion?: string;
  /** The server's `max_file_store`. */
  readonly maxFileBytes?: number;
  /** Whether it has `sync_interval: always`, as a real deployment should. It slows a test down. */
  readonly syncs?: boolean;
  /** Its JetStream domain. */
  readonly domain?: string;
  /** More lines for the configuration file. `{dir}` stands for the directory that holds `files`. */
  readonly config?: string;
  readonly files?: Readonly<Record<string, string>>;
}

export interface NatsServer {
  readonly url: string;
  readonly port: number;
  readonly monitorUrl: string;
  readonly version: string;
  /** The directory of its JetStream store. */
  readonly store: string;
  /** Ends the server with SIGKILL and keeps its store. */
  kill(): Promise<void>;
  /** Ends the server with SIGTERM and keeps its store. */
  shutDown(): Promise<void>;
  /** Ends the server if it runs, and starts it on the same port, with the same store unless `wipe` is set. */
  restart(options?: { readonly wipe?: boolean }): Promise<void>;
  freeze(): Promise<void>;
  thaw(): Promise<void>;
  /** Ends the server and deletes its store. */
  stop(): Promise<void>;
}

export interface NatsCluster {
  /** All three, separated by commas. */
  readonly url: string;
  readonly version: string;
  readonly servers: readonly NatsServer[];
  /** The server that leads a stream, waiting for one to be elected. */
  leader(stream?: string): Promise<NatsServer>;
  /** Kills the stream's leader and returns it, for `restart()`. */
  killLeader(stream?: string): Promise<NatsServer>;
  stop(): Promise<void>;
}

interface JetStreamReport {
  readonly meta_cluster?: { readonly leader?: string; readonly replicas?: readonly { readonly current: boolean }[] };
  readonly account_details?: readonly {
    readonly stream_detail?: readonly { readonly name: string; readonly cluster?: { readonly leader?: string } }[];
  }[];
}

/** The stream that holds a namespace's logs, if its name is lower-case letters, digits and hyphens. */
export function logsStreamOf(namespace = 'spillway'): string {
  return `spillway_${namespace}_logs`;
}

/** Starts a server on loopback, with free ports and a temporary store. */
export function startNats(options: NatsServerOptions = {}): Promise<NatsServer> {
  return retryingTakenPorts(() => startServer(options));
}

/** Starts three servers, and resolves once they have elected a leader. */
export function startNatsCluster(options: NatsServerOptions = {}): Promise<NatsCluster> {
  return retryingTakenPorts(async () => {
    const ports = await freePorts(3);
    const routes = ports.map((port) => `"nats://127.0.0.1:${port}"`).join(', ');
    const servers: NatsServer[] = [];
    const stop = async (): Promise<void> => void (await Promise.all(servers.map((server) => server.stop())));
    try {
      for (const [index, port] of ports.entries()) {
        const cluster = `server_name: n${index}\ncluster { name: test, listen: "127.0.0.1:${port}", routes: [${routes}] }`;
        const config = `${cluster}\n${options.config ?? ''}`;
        servers.push(await startServer({ minVersion: RELEASE, ...options, config }));
      }
      await findServer(servers, 'formed the cluster', ({ meta_cluster }, name) => {
        return meta_cluster?.leader === name && meta_cluster.replicas?.filter((peer) => peer.current).length === 2;
      });
    } catch (error) {
      await stop();
      throw error;
    }

    const leader = (stream = logsStreamOf()): Promise<NatsServer> =>
      findServer(servers, `leads ${stream}`, (report, name) =>
        (report.account_details ?? [])
          .flatMap((account) => account.stream_detail ?? [])
          .some((detail) => detail.name === stream && detail.cluster?.leader === name),
      );
    return {
      url: servers.map((server) => server.url).join(','),
      version: (await launcherFor(options.minVersion ?? RELEASE)).version,
      servers,
      leader,
      async killLeader(stream) {
        const server = await leader(stream);
        await server.kill();
        return server;
      },
      stop,
    };
  });
}

async function startServer(options: NatsServerOptions): Promise<NatsServer> {
  const launcher = await launcherFor(options.minVersion ?? (options.syncs ? RELEASE : '2.9.10'));
  const [port, monitorPort] = (await freePorts(2)) as [number, number];
  const directory = await mkdtemp(join(tmpdir(), 'spillway-nats-'));
  const store = join(directory, 'store');
  const configFile = join(directory, 'server.conf');
  const jetStream = [
    `store_dir: ${JSON.stringify(store)}`,
    options.maxFileBytes ? `max_file_store: ${options.maxFileBytes}` : '',
    options.syncs ? 'sync_interval: always' : '',
    options.domain ? `domain: ${options.domain}` : '',
  ];
  const config = [
    `listen: "127.0.0.1:${port}"`,
    `http: "127.0.0.1:${monitorPort}"`,
    options.jetstream === false ? '' : `jetstream {\n${jetStream.join('\n')}\n}`,
    options.config?.replaceAll('{dir}', directory.replaceAll('\\', '/')) ?? '',
  ];
  await writeFile(configFile, `${config.join('\n')}\n`);
  for (const [name, text] of Object.entries(options.files ?? {})) await writeFile(join(directory, name), text);

  let running: Launched | undefined;
  const end = async (signal: 'SIGTERM' | 'SIGKILL'): Promise<void> => {
    const ending = running?.end(signal);
    running = undefined;
    await ending;
  };
  const server: NatsServer = {
    url: `nats://127.0.0.1:${port}`,
    port,
    monitorUrl: `http://127.0.0.1:${monitorPort}`,
    version: launcher.version,
    store,
    kill: () => end('SIGKILL'),
    shutDown: () => end('SIGTERM'),
    async restart({ wipe = false } = {}) {
      await end('SIGTERM');
      if (wipe) await rm(store, { recursive: true, force: true });
      running = await launcher.launch(configFile);
    },
    async freeze() {
      await running?.signal('SIGSTOP');
      // The signal takes a moment to stop every thread.
      const answers = (): Promise<unknown> =>
        fetch(`${server.monitorUrl}/varz`, { signal: AbortSignal.timeout(200) }).catch(() => false);
      for (let attempt = 0; attempt < 100 && (await answers()); attempt++) await sleep(10);
    },
    thaw: async () => running?.signal('SIGCONT'),
    async stop() {
      await end('SIGKILL');
      await rm(directory, { recursive: true, force: true });
    },
  };
  await server.restart().catch(async (error: unknown) => {
    await server.stop();
    throw error;
  });
  return server;
}

/** Asks each server about itself, since the others go on naming a leader that has died. */
async function findServer(
  servers: readonly NatsServer[],
  wanted: string,
  matches: (report: JetStreamReport, name: string) => boolean,
): Promise<NatsServer> {
  for (const deadline = Date.now() + 30_000; Date.now() < deadline; await sleep(50)) {
    for (const [index, server] of servers.entries()) {
      const report = await fetch(`${server.monitorUrl}/jsz?streams=true`, { signal: AbortSignal.timeout(1000) })
        .then((response) => response.json() as Promise<JetStreamReport>)
        .catch(() => undefined);
      if (report && matches(report, `n${index}`)) return server;
    }
  }
  throw new Error(`After 30 s, no server ${wanted}.`);
}

export async function freePorts(count: number): Promise<number[]> {
  const listeners = Array.from({ length: count }, () => createServer().listen(0, '127.0.0.1'));
  await Promise.all(listeners.map((listener) => once(listener, 'listening')));
  const ports = listeners.map((listener) => (listener.address() as AddressInfo).port);
  await Promise.all(listeners.map((listener) => once(listener.close(), 'close')));
  return ports;
}

/** Another process can take a port between our finding it free and the server's listening on it. */
async function retryingTakenPorts<Started>(start: () => Promise<Started>): Promise<Started> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await start();
    } catch (error) {
      if (attempt === 3 || !/address already in use/.test((error as Error).message)) throw error;
    }
  }
}
