import { execFile, spawnSync } from 'node:child_process';
import { existsSync, readdirSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { unpackFromDebian } from './debian-packages.ts';

export interface Install {
  readonly bin: string;
  readonly env?: NodeJS.ProcessEnv;
  readonly remove?: () => Promise<unknown>;
}

export interface Needs {
  readonly pgvector: boolean;
  /** A folder that does not exist yet, for an install that cannot be run from the cache. */
  readonly scratch: string;
  /** The server will run as another user, who may be unable to read the cache. */
  readonly asOtherUser: boolean;
}

const CACHE = fileURLToPath(new URL('../../.cache', import.meta.url));

const run = promisify(execFile);

/** Finds Postgres, or fetches it without root. Rejects, saying how to get one, if none can be had. */
export async function postgresInstall(needs: Needs): Promise<Install> {
  const found = installed(needs);
  if (found) return found;
  const reasons: string[] = [];
  // Debian has no pgvector before its version 13.
  const sources = needs.pgvector ? { 'conda-forge': fromCondaForge, Debian: fromDebian } : { Debian: fromDebian };
  for (const [name, fetch] of Object.entries(sources)) {
    try {
      return await fetch(needs);
    } catch (error) {
      reasons.push(`From ${name}: ${String(error).trim()}`);
    }
  }
  const [what, fix] = needs.pgvector
    ? ['Postgres with pgvector', 'Put micromamba on PATH, install both (brew install postgresql pgvector)']
    : ['Postgres', 'Install it (apt install postgresql, brew install postgresql)'];
  throw new Error(
    `These tests need ${what}, which could not be fetched. ${fix}, or set POSTGRES_BIN_DIR to its programs.\n${reasons.join('\n')}`,
  );
}

function installed({ pgvector }: Needs): Install | undefined {
  const suits = (bin: string): boolean => hasServer(bin) && (!pgvector || hasPgvector(bin));
  const chosen = process.env.POSTGRES_BIN_DIR;
  if (chosen) {
    if (suits(chosen)) return { bin: chosen };
    const lack = hasServer(chosen) ? 'pg_config or pgvector' : 'initdb or postgres';
    throw new Error(`POSTGRES_BIN_DIR is ${chosen}, which lacks ${lack}. Correct it or unset it.`);
  }
  const usual = [
    ...foldersIn('/usr/lib/postgresql', /^\d/),
    ...foldersIn('/usr', /^pgsql-/),
    ...['/opt/homebrew/opt', '/usr/local/opt'].flatMap((folder) => foldersIn(folder, /^postgresql/)),
  ].map((folder) => join(folder, 'bin'));
  const bin = [...(process.env.PATH ?? '').split(delimiter), ...usual].find(suits);
  return bin === undefined ? undefined : { bin };
}

/** This build cannot be moved once it is installed, so only its packages are cached. */
async function fromCondaForge({ scratch }: Needs): Promise<Install> {
  const place = ['--yes', '--quiet', '--root-prefix', join(CACHE, 'micromamba'), '--prefix', scratch];
  const packages = ['--override-channels', '--channel', 'conda-forge', 'postgresql', 'pgvector'];
  await run('micromamba', ['create', ...place, ...packages], { timeout: 240_000 }).catch((error: unknown) => {
    throw (error as NodeJS.ErrnoException).code === 'ENOENT' ? new Error('micromamba is not on PATH.') : error;
  });
  // Deleting the folder would leave it in the user's list of environments.
  return { bin: join(scratch, 'bin'), remove: () => run('micromamba', ['env', 'remove', ...place]) };
}

async function fromDebian({ pgvector, scratch, asOtherUser }: Needs): Promise<Install> {
  const cache = join(CACHE, pgvector ? 'postgres-pgvector' : 'postgres');
  // Debian names these packages after the server's major version.
  const packages = ['^postgresql-[0-9]+$', ...(pgvector ? ['^postgresql-[0-9]+-pgvector$'] : [])];
  if (!existsSync(cache)) await unpackFromDebian(packages, cache);
  const root = asOtherUser ? scratch : cache;
  if (asOtherUser) await run('cp', ['-a', cache, root]);
  const [version = root] = foldersIn(join(root, 'usr/lib/postgresql'), /^\d/);
  const libraries = ['usr/lib', 'lib'].flatMap((folder) => foldersIn(join(root, folder), /-linux-/));
  return { bin: join(version, 'bin'), env: { LD_LIBRARY_PATH: libraries.join(delimiter) } };
}

function hasServer(bin: string): boolean {
  return ['initdb', 'postgres'].every((program) => existsSync(join(bin, program)));
}

function hasPgvector(bin: string): boolean {
  const { status, stdout } = spawnSync(join(bin, 'pg_config'), ['--sharedir'], { encoding: 'utf8' });
  return status === 0 && existsSync(join(stdout.trim(), 'extension/vector.control'));
}

/** The highest version first. */
function foldersIn(parent: string, pattern: RegExp): string[] {
  const names = existsSync(parent) ? readdirSync(parent).filter((name) => pattern.test(name)) : [];
  return names.sort((a, b) => b.localeCompare(a, 'en', { numeric: true })).map((name) => join(parent, name));
}
