import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

/** The oldest release that may replicate, and so the one that tests fetch. */
export const RELEASE = '2.10.27';
/** The release that `infra/` uses. It is fetched where `RELEASE` is too old. */
export const CURRENT_RELEASE = '2.15.1';
const DEBIAN_KEYRING = '/usr/share/keyrings/debian-archive-keyring.gpg';
const EXECUTABLE = process.platform === 'win32' ? 'nats-server.exe' : 'nats-server';
const CACHE = fileURLToPath(new URL('../../.cache/nats', import.meta.url));

const run = promisify(execFile);

export interface NatsBinary {
  readonly path: string;
  readonly version: string;
}

export function isAtLeast(version: string, least: string): boolean {
  return version.localeCompare(least, 'en', { numeric: true }) >= 0;
}

export function releaseFor(minVersion: string): string {
  return isAtLeast(RELEASE, minVersion) ? RELEASE : CURRENT_RELEASE;
}

function cachedPath(release: string): string {
  return join(CACHE, release === RELEASE ? EXECUTABLE : `${release}-${EXECUTABLE}`);
}

async function binaryAt(path: string): Promise<NatsBinary | undefined> {
  const output = await run(path, ['--version']).catch(() => undefined);
  const version = output && /v(\d+\.\d+\.\d+)/.exec(output.stdout)?.[1];
  return version ? { path, version } : undefined;
}

/** The first of NATS_SERVER_BIN, PATH and the cache that is new enough. */
export async function installedBinary(minVersion: string): Promise<NatsBinary | undefined> {
  const chosen = process.env.NATS_SERVER_BIN;
  if (chosen && !(await binaryAt(chosen))) {
    throw new Error(`NATS_SERVER_BIN is ${chosen}, which does not run as a nats-server. Correct it or unset it.`);
  }
  for (const path of [...(chosen ? [chosen] : []), EXECUTABLE, cachedPath(releaseFor(minVersion))]) {
    const binary = await binaryAt(path);
    if (binary && isAtLeast(binary.version, minVersion)) return binary;
  }
  return undefined;
}

/** Fetches a server into the cache. Processes that do so at once each work apart, and finish with an atomic rename. */
export async function fetchBinary(minVersion: string): Promise<NatsBinary> {
  await mkdir(CACHE, { recursive: true });
  const work = await mkdtemp(join(CACHE, 'fetch-'));
  const release = releaseFor(minVersion);
  const failures: string[] = [];
  try {
    for (const source of existsSync(DEBIAN_KEYRING) ? [fromDebian, fromRelease] : [fromRelease]) {
      try {
        const binary = await binaryAt(await source(work, release));
        if (!binary) throw new Error('the server that was fetched does not run here');
        if (!isAtLeast(binary.version, minVersion)) throw new Error(`only ${binary.version} is on offer`);
        await rename(binary.path, cachedPath(release));
        return { ...binary, path: cachedPath(release) };
      } catch (error) {
        failures.push((error as Error).message.trim());
      }
    }
  } finally {
    await rm(work, { recursive: true, force: true });
  }
  throw new Error(
    `These tests need nats-server ${minVersion} or later, and none could be fetched (${failures.join('; ')}). ` +
      'Install one from https://nats.io/download and put it on PATH, or set NATS_SERVER_BIN to it.',
  );
}

/** Runs apt on a private state directory, which needs no root and leaves the system's lists alone. */
async function fromDebian(work: string, release: string): Promise<string> {
  await mkdir(join(work, 'lists', 'partial'), { recursive: true });
  const sources = join(work, 'sources.list');
  const suite = release === RELEASE ? 'trixie' : 'forky';
  await writeFile(sources, `deb [signed-by=${DEBIAN_KEYRING}] ${await debianMirror()} ${suite} main\n`);
  const settings = [
    `Dir::Etc::sourcelist=${sources}`,
    'Dir::Etc::sourceparts=-',
    `Dir::State::lists=${join(work, 'lists')}`,
    'Dir::State::status=/dev/null',
    `Dir::Cache=${work}`,
    'Acquire::Languages=none',
    `APT::Sandbox::User=${userInfo().username}`,
  ].flatMap((setting) => ['-o', setting]);
  const options = { cwd: work, timeout: 120_000 };
  await run('apt-get', ['-qq', ...settings, 'update'], options);
  await run('apt-get', ['-qq', ...settings, 'download', 'nats-server'], options);
  await run('sh', ['-c', 'dpkg-deb -x nats-server_*.deb root'], options);
  return join(work, 'root', 'usr', 'sbin', 'nats-server');
}

async function debianMirror(): Promise<string> {
  for (const file of ['/etc/apt/sources.list.d/debian.sources', '/etc/apt/sources.list']) {
    const text = await readFile(file, 'utf8').catch(() => '');
    const mirror = /^(?:URIs:|deb(?: +\[.*\])?) +(\S+\/debian\/?)(?:\s|$)/m.exec(text)?.[1];
    if (mirror) return mirror;
  }
  return 'http://deb.debian.org/debian';
}

async function fromRelease(work: string, release: string): Promise<string> {
  const system = process.platform === 'win32' ? 'windows' : process.platform;
  const name = `nats-server-v${release}-${system}-${process.arch === 'x64' ? 'amd64' : process.arch}`;
  const archive = `${name}.${system === 'windows' ? 'zip' : 'tar.gz'}`;
  const [sums, bytes] = await Promise.all([download(release, 'SHA256SUMS'), download(release, archive)]);
  const digest = createHash('sha256').update(bytes).digest('hex');
  const lines = sums.toString().split('\n');
  if (!lines.some((line) => line.startsWith(digest) && line.trim().endsWith(archive))) {
    throw new Error(`${archive} does not match its published checksum`);
  }
  await writeFile(join(work, archive), bytes);
  await run('tar', ['-xf', archive], { cwd: work });
  return join(work, name, EXECUTABLE);
}

async function download(release: string, file: string): Promise<Buffer> {
  const url = `https://github.com/nats-io/nats-server/releases/download/v${release}/${file}`;
  const response = await fetch(url, { signal: AbortSignal.timeout(120_000) }).catch(() => undefined);
  if (!response?.ok) throw new Error(`${url} ${response ? `answered ${response.status}` : 'cannot be reached'}`);
  return Buffer.from(await response.arrayBuffer());
}
