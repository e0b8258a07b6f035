import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { formatVersion } from '@spillway/engine';
import type { RuntimeOptions } from 'spillway';
import { startNats } from '../../support/nats-server.ts';
import { startProcess } from '../../support/processes.ts';
import { archivePath, pack, type Ids } from './archive.ts';

// Adds the fixtures of the current format version, and overwrites none:
//   JITI_TSCONFIG_PATHS=true npx jiti test/storage/formats/make.ts

async function fillAndKill(store: RuntimeOptions): Promise<Ids> {
  const script = [join('node_modules', 'jiti', 'lib', 'jiti-cli.mjs'), join(import.meta.dirname, 'fill.ts')];
  const { child, printed, ended } = startProcess(process.execPath, [...script, JSON.stringify(store)], {
    env: { JITI_TSCONFIG_PATHS: 'true' },
  });
  const ids = await printed(/^(\{"ended".*\})$/m).finally(() => child.kill('SIGKILL'));
  await ended;
  return JSON.parse(ids) as Ids;
}

const dir = mkdtempSync(join(tmpdir(), 'spillway-format-'));
const server = await startNats();
try {
  pack(dir, await fillAndKill({ dir }), archivePath(formatVersion, 'embedded'));
  const ids = await fillAndKill({ nats: server.url });
  await server.kill();
  pack(server.store, ids, archivePath(formatVersion, 'nats'));
} finally {
  await server.stop();
  rmSync(dir, { recursive: true });
}
