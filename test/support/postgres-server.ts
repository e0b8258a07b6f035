import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync } from 'node:fs';
import { chown, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { unpackFromDebian } from './debian-packages.ts';
import { freePorts } from './nats-server.ts';
import { untilReady } from './until-ready.ts';

export interface PostgresServer {
  /** The superuser's connection string, with its password. */
  readonly url: string;
  readonly port: number;
  /** Shuts the server down as an administrator would, which tells its clients, and removes its files. */
  stop(): Promise<void>;
}

interface Install {
  readonly bin: string;
  readonly env?: NodeJS.ProcessEnv;
}

/** Debian names the server's package after its major version. */
const PACKAGES = ['^postgresql-[0-9]+$'];
const CACHE = fileURLToPath(new URL('../../.cache/postgres', import.meta.url));
const PASSWORD = 'pg-test-password';
const READY = 'ready to accept connections';
const START_MS = 30_000;

const run = promisify(execFile);

/** Starts an empty Postgres on loopback. Rejects, saying how to get one, if none can be had. */
export async function startPostgres(): Promise<PostgresServer> {
  const dir = await mkdtemp(join(tmpdir(), 'spillway-postgres-'));
  const remove = (): Promise<void> => rm(dir, { recursive: true, force: true });
  try {
    const [port] = (await freePorts(1)) as [number];
    const end = await launch(dir, port);
    return { url: `postgres://postgres:${PASSWORD}@127.0.0.1:${port}/postgres`, port, stop: () => end().then(remove) };
  } catch (error) {
    await remove();
    throw error;
  }
}

async function launch(dir: string, port: number): Promise<() => Promise<unknown>> {
  const user = await unprivilegedUser();
  const { bin, env } = installed() ?? (await fetched(user && dir));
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
async function unprivilegedUser(): Promise<{ uid: number; gid: number } | undefined> {
  if (process.getuid?.() !== 0) return undefined;
  const idOf = async (flag: string): Promise<number> => Number((await run('id', [flag, 'nobody'])).stdout);
  return { uid: await idOf('-u'), gid: await idOf('-g') };
}

function installed(): Install | undefined {
  const chosen = process.env.POSTGRES_BIN_DIR;
  if (chosen) {
    if (hasServer(chosen)) return { bin: chosen };
    throw new Error(`POSTGRES_BIN_DIR is ${chosen}, which lacks initdb or postgres. Correct it or unset it.`);
  }
  const usual = [
    ...foldersIn('/usr/lib/postgresql', /^\d/),
    ...foldersIn('/usr', /^pgsql-/),
    ...['/opt/homebrew/opt', '/usr/local/opt'].flatMap((folder) => foldersIn(folder, /^postgresql/)),
  ].map((folder) => join(folder, 'bin'));
  const bin = [...(process.env.PATH ?? '').split(delimiter), ...usual].find(hasServer);
  return bin === undefined ? undefined : { bin };
}

/** The cache may be where another user cannot read it, so for such a user it is copied into `copyTo`. */
async function fetched(copyTo: string | undefined): Promise<Install> {
  if (!existsSync(CACHE)) {
    await unpackFromDebian(PACKAGES, CACHE).catch((error: unknown) => {
      throw new Error(
        `These tests need Postgres, and Debian's could not be fetched (${String(error).trim()}). ` +
          'Install it (apt install postgresql, brew install postgresql), or set POSTGRES_BIN_DIR to its programs.',
      );
    });
  }
  const root = copyTo ? join(copyTo, 'install') : CACHE;
  if (copyTo) await run('cp', ['-a', CACHE, root]);
  const [version = root] = foldersIn(join(root, 'usr/lib/postgresql'), /^\d/);
  const libraries = ['usr/lib', 'lib'].flatMap((folder) => foldersIn(join(root, folder), /-linux-/));
  return { bin: join(version, 'bin'), env: { LD_LIBRARY_PATH: libraries.join(delimiter) } };
}

function hasServer(bin: string): boolean {
  return ['initdb', 'postgres'].every((program) => existsSync(join(bin, program)));
}

/** The highest version first. */
function foldersIn(parent: string, pattern: RegExp): string[] {
  const names = existsSync(parent) ? readdirSync(parent).filter((name) => pattern.test(name)) : [];
  return names.sort((a, b) => b.localeCompare(a, 'en', { numeric: true })).map((name) => join(parent, name));
}
