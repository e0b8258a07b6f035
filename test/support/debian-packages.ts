import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, rename, rm } from 'node:fs/promises';
import { userInfo } from 'node:os';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';

const run = promisify(execFile);

/** Unpacks the system's own packages, and the libraries that it lacks, as `target`. Private apt directories need no root. */
export async function unpackFromDebian(packages: readonly string[], target: string): Promise<void> {
  await mkdir(dirname(target), { recursive: true });
  const work = await mkdtemp(`${target}-fetch-`);
  try {
    for (const folder of ['lists/partial', 'archives/partial']) await mkdir(join(work, folder), { recursive: true });
    const settings = [
      `Dir::State::lists=${join(work, 'lists')}`,
      `Dir::Cache=${work}`,
      'Debug::NoLocking=true',
      'Acquire::Languages=none',
      `APT::Sandbox::User=${userInfo().username}`,
    ].flatMap((setting) => ['-o', setting]);
    const options = { cwd: work, timeout: 120_000 };
    await run('apt-get', ['-qq', ...settings, 'update'], options);
    const download = ['install', '--download-only', '--reinstall', '--no-install-recommends', ...packages];
    await run('apt-get', ['-qq', ...settings, ...download], options);
    await run('sh', ['-ec', 'for deb in archives/*.deb; do dpkg-deb -x "$deb" root; done'], options);
    await rename(join(work, 'root'), target).catch((error: unknown) => {
      // Another test file may have fetched the same at the same time.
      if (!existsSync(target)) throw error;
    });
  } finally {
    await rm(work, { recursive: true, force: true });
  }
}
