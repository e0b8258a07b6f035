import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { openEmbeddedEngine } from '@spillway/embedded';
import { Store, Sweeper, type Retention } from '@spillway/journal';
import { clockOf, steadyClock, systemClock } from '@spillway/base';
import type { Engine } from '@spillway/engine';
import type { Pipeline, RuntimeOptions } from 'spillway';
import { expect, onTestFinished, vi } from 'vitest';
import { eventually } from '../conformance/helpers.ts';
import { quiet } from '../contract/contract-kit.ts';
import { engineForTest, serverForTest } from '../contract/nats-kit.ts';
import { Site, type EngineName } from '../support/harness.ts';

export const storeOn = (engine: Engine, clock = systemClock) =>
  new Store({ engine, clock, logger: quiet, uniqueId: () => randomUUID().slice(-12) });

/** An empty store, which a test reaches both through runtimes and through engines of its own. */
export async function openStore(kind: EngineName) {
  const site = new Site();
  const server = kind === 'nats' ? await serverForTest() : undefined;
  const engine = async (options?: { maxBytes: number }) => {
    if (server) return engineForTest(server.url, options);
    const opened = await openEmbeddedEngine({ dir: join(site.dir, 'store'), logger: quiet, ...options });
    onTestFinished(() => opened.close());
    return opened;
  };
  onTestFinished(() => site.close());
  const where = server ? { dir: undefined, nats: server.url } : {};
  return {
    site,
    server,
    engine,
    worker: (pipelines: Pipeline[], options?: RuntimeOptions) => site.worker(pipelines, { ...where, ...options }),
    client: (options?: RuntimeOptions) => site.open({ ...where, ...options }),
  };
}

/** The batch that a run's id names. */
export const batchOf = (id: string) => id.slice(0, id.lastIndexOf('-'));

/** Five minutes ahead. */
export const laterClock = clockOf(steadyClock, () => Date.now() + 300_000);

/** One whole sweep, when the runs so far are five minutes old. */
export async function sweepLater(engine: Engine, retention?: Retention) {
  await engine.logs.remove('sweeper');
  const scan = vi.spyOn(engine.indexes, 'scan').mockClear();
  const sweeper = new Sweeper(storeOn(engine, laterClock), [], retention);
  sweeper.start();
  await eventually(() => expect(scan).toHaveBeenCalledWith('activity'));
  await sweeper.stop();
}
