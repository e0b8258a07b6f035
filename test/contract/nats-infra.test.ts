import { cpSync, mkdtempSync, readFileSync, rmSync, statfsSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, it, onTestFinished, vi } from 'vitest';
import { root } from '../../scripts/dist.ts';
import { RELEASE } from '../support/nats-binary.ts';
import { launcherFor } from '../support/nats-launcher.ts';
import { freePorts } from '../support/nats-server.ts';
import { bytesOf, present } from './contract-kit.ts';
import { engineForTest } from './nats-kit.ts';

interface Shipped {
  readonly url: string;
  /** The server's own account of its JetStream settings. */
  readonly config: { readonly sync_always?: boolean; readonly max_storage: number };
}

/** Starts servers on a copy of `infra/nats`, with the variables that its files ask for and `capacity` for their 10GB. */
async function startShipped(file: string, count: number, capacity: number): Promise<Shipped[]> {
  const directory = mkdtempSync(join(tmpdir(), 'spillway-infra-'));
  onTestFinished(() => rmSync(directory, { recursive: true, force: true }));
  const launcher = await launcherFor(RELEASE);
  const ports = await freePorts(3 * count);
  const routes = ports.splice(0, count);
  const started: Shipped[] = [];
  for (const [index, route] of routes.entries()) {
    const [port, monitor] = ports.splice(0, 2);
    const own = join(directory, `n${index}`);
    const variables: Record<string, unknown> = {
      NATS_NAME: `n${index}`,
      NATS_LISTEN: `127.0.0.1:${port}`,
      NATS_CLUSTER_LISTEN: `127.0.0.1:${route}`,
      NATS_STORE: join(own, 'store'),
      NATS_PASSWORD: 'secret',
      NATS_ROUTE_PASSWORD: 'secret',
      NATS_ROUTES: routes.map((each) => `nats://route:secret@127.0.0.1:${each}`),
    };
    cpSync(join(root, 'infra', 'nats'), own, { recursive: true });
    for (const name of [file, 'account.conf']) {
      const text = readFileSync(join(own, name), 'utf8')
        .replace(/\$(NATS_\w+)/g, (_, variable: string) => JSON.stringify(variables[variable]))
        .replace('10GB', String(capacity));
      writeFileSync(join(own, name), name === file ? `${text}\nhttp: "127.0.0.1:${monitor}"\n` : text);
    }
    const server = await launcher.launch(join(own, file));
    onTestFinished(() => server.end('SIGKILL'));
    const { config } = (await (await fetch(`http://127.0.0.1:${monitor}/jsz`)).json()) as Pick<Shipped, 'config'>;
    started.push({ url: `nats://spillway:secret@127.0.0.1:${port}`, config });
  }
  return started;
}

it.each([
  ['single.conf', 1],
  ['cluster.conf', 3],
])(
  '%s syncs each write, and starts with a capacity that is more than the space now free',
  async (file, count) => {
    const { bavail, bsize } = statfsSync(tmpdir());
    const capacity = 2 * bavail * bsize;
    const servers = await startShipped(file, count, capacity);
    for (const { config } of servers) expect(config).toMatchObject({ sync_always: true, max_storage: capacity });
    // A cluster that has just started can place no stream until its leader has heard from every server.
    const engine = await vi.waitFor(() => engineForTest(present(servers[0]).url), { timeout: 45_000, interval: 500 });
    expect(await engine.logs.append('l', bytesOf('record'), 0)).toBe(1);
  },
  90_000,
);
