// Installs the dependencies if any is missing or at the wrong version. Plain JavaScript, as nothing is installed yet.
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

const root = dirname(dirname(fileURLToPath(import.meta.url)));
const readJson = (...path) => JSON.parse(readFileSync(join(root, ...path), 'utf8'));

function isInstalled([path, { version, optional, devOptional }]) {
  if (path === '' || optional) return true;
  if (!existsSync(join(root, path, 'package.json'))) return devOptional === true;
  return readJson(path, 'package.json').version === version;
}

const [major, minor] = process.versions.node.split('.').map(Number);
if (major < 20 || (major === 20 && minor < 19)) {
  console.error(`Spillway needs Node 20.19 or later, and this is ${process.versions.node}. Install a newer one.`);
  process.exit(1);
}

if (!Object.entries(readJson('package-lock.json').packages).every(isInstalled)) {
  console.error('Installing dependencies…');
  const verb = existsSync(join(root, 'node_modules')) ? 'install --no-save' : 'ci';
  // Every native dependency ships prebuilt, so no install script, and no compiler, is needed.
  // `npm pack --dry-run` would otherwise pass its flag on to this install.
  const flags = '--include=dev --ignore-scripts --no-dry-run --no-audit --no-fund --loglevel=error';
  const { status } = spawnSync(`npm ${verb} ${flags}`, {
    cwd: root,
    shell: true,
    stdio: ['ignore', 'ignore', 'inherit'],
  });
  if (status !== 0) {
    console.error('The dependencies could not be installed. Fix what npm reports above, and run this again.');
    process.exit(1);
  }
}
