import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chown, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import pg from 'pg';
import { freePorts } from './nats-server.ts';
import { postgresInstall, type Install } from './postgres-install.ts';
import { untilReady } from './until-ready.ts';

export interface PostgresServer {
  /** The superuser's connection string, with its password. */
  readonly url: string;
  readonly port: number;
  /** Runs SQL as the superuser, on a connection of its own, and gives the last statement's rows as `pg` reads them. */
  sql(text: string, values?: unknown[]): Promise<Record<string, unknown>[]>;
  /** Shuts the server down as an administrator would, which tells its clients, and removes its files. */
  stop(): Promise<void>;
}

export interface PostgresOptions {
  /** The server has pgvector, and its database has the extension. */
  readonly pgvector?: boolean;
}

interface User {
  readonly uid: number;
  readonly gid: number;
}

const PASSWORD = 'pg-test-password';
const READY = 'ready to accept connections';
const START_MS = 30_000;

const run = promisify(execFile);

/** Starts an empty Postgres on loopback. The first start may take minutes to fetch it, and rejects, saying how to get one, if it cannot. */
export async function startPostgres({ pgvector = false }: PostgresOptions = {}): Promise<PostgresServer> {
  const dir = await mkdtemp(join(tmpdir(), 'spillway-postgres-'));
  let end: (() => Promise<unknown>) | undefined;
  let install: Install | undefined;
  async function stop(): Promise<void> {
    await end?.();
    await install?.remove?.();
    await rm(dir, { recursive: true, force: true });
  }
  try {
    const user = await unprivilegedUser();
    install = await postgresInstall({ pgvector, scratch: join(dir, 'install'), asOtherUser: user !== undefined });
    const [port] = (await freePorts(1)) as [number];
    end = await launch(install, user, dir, port);
    const url = `postgres://postgres:${PASSWORD}@127.0.0.1:${port}/postgres`;
    if (pgvector) await sql(url, 'CREATE EXTENSION vector');
    return { url, port, sql: (text, values) => sql(url, text, values), stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

async function sql(url: string, text: string, values?: unknown[]): Promise<Record<string, unknown>[]> {
  const client = new pg.Client(url).on('error', () => {});
  await client.connect();
  const results = await client.query<Record<string, unknown>>(text, values).finally(() => client.end());
  return [results].flat().at(-1)?.rows ?? [];
}

async function launch(
  { bin, env }: Install,
  user: User | undefined,
  dir: string,
  port: number,
): Promise<() => Promise<unknown>> {
  const options = { ...user, cwd: dir, env: { PATH: process.env.PATH, LC_ALL: 'C', ...env } };
  await writeFile(join(dir, 'password'), PASSWORD);
  if (user) for (const path of [dir, join(dir, 'password')]) await chown(path, user.uid, user.gid);
  const setup = ['--username=postgres', '--pwfile=password', '--auth=scram-sha-256', '--encoding=UTF8', '--no-sync'];
  await run(join(bin, 'initdb'), [...setup, 'data'], options);

  const settings = ['listen_addresses=127.0.0.1', `port=${port}`, 'unix_socket_directories=', 'fsync=off'];
  const child = spawn(join(bin, 'postgres'), ['-D', 'data', ...settings.map((setting) => `--${setting}`)], {
    ...options,
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  // SIGKILL would leave its other processes and its shared memory behind.
  const quit = (): boolean => child.kill('SIGQUIT');
  process.on('exit', quit);
  const exited = once(child, 'close').finally(() => process.off('exit', quit));
  const timer = setTimeout(quit, START_MS);
  await untilReady('Postgres', child.stderr, READY, exited).finally(() => clearTimeout(timer));
  return () => (child.kill('SIGINT'), exited);
}

/** Postgres refuses to run as root. */
async function unprivilegedUser(): Promise<User | undefined> {
  if (process.getuid?.() !== 0) return undefined;
  const idOf = async (flag: string): Promise<number> => Number((await run('id', [flag, 'nobody'])).stdout);
  return { uid: await idOf('-u'), gid: await idOf('-g') };
}
