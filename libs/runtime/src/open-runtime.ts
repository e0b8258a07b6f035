import { randomBytes } from 'node:crypto';
import { hostname } from 'node:os';
import { Registry } from '@spillway/graph';
import { callerPatienceMs, Store } from '@spillway/journal';
import { loadFileUpgrade, refuseOldWorkers, upgradingEngine } from '@spillway/migration';
import { clockOf, steadyClock, UsageError, type Logger } from '@spillway/base';
import type { Engine } from '@spillway/engine';
import type { Runtime, RuntimeOptions } from './api.ts';
import { Client } from './client/client.ts';
import { defaultLogger } from './default-logger.ts';
import { isolationFor } from './worker/isolation.ts';
import { loadPipelines } from './load-pipelines.ts';
import { checkOptions } from './option-rules.ts';

/**
 * Opens a runtime on the embedded engine, or on NATS if `nats` is given. With pipelines it is also a worker, and at once
 * resumes their unfinished runs. Rejects with a `UsageError` or a `DefinitionError` that says what to put right.
 */
export async function openRuntime(options: RuntimeOptions = {}): Promise<Runtime> {
  checkOptions('openRuntime', options);
  checkOptions('retention', options.retention);
  const { pipelines = [], modules = [], leaseMs = 20_000, logger = defaultLogger() } = options;
  const registry = new Registry([...pipelines, ...(await loadPipelines(modules))]);
  const isolation = isolationFor(registry);
  const stored = await openEngine(options, leaseMs, logger);
  const engine = upgradingEngine(stored, logger);
  const clock = clockOf(steadyClock, () => engine.clock.date());
  const id = `${hostname().slice(0, 40)}-${process.pid}-${randomBytes(3).toString('hex')}`;
  const store = new Store({ engine, clock, logger, uniqueId: uniqueIds() });
  const client = new Client({
    wire: { id, engine, clock, logger, leaseMs },
    store,
    registry,
    isolation,
    random: Math.random,
    options,
  });
  try {
    await store.persist(() => refuseOldWorkers(stored), callerPatienceMs);
    await client.start();
  } catch (error) {
    await client.close();
    throw error;
  }
  return client;
}

async function openEngine(
  { nats, jetstreamDomain, dir, sync, namespace, maxBytes, replicas }: RuntimeOptions,
  leaseMs: number,
  logger: Logger,
): Promise<Engine> {
  if (nats === undefined && jetstreamDomain !== undefined)
    throw new UsageError('openRuntime: jetstreamDomain is for NATS. Set nats too, or leave it out.');
  if (nats === undefined) {
    const { openEmbeddedEngine } = await import('@spillway/embedded');
    const upgrade = await loadFileUpgrade();
    return openEmbeddedEngine({ dir: dir ?? '.spillway', sync, namespace, maxBytes, leaseMs, logger, upgrade });
  }
  if (dir !== undefined)
    throw new UsageError('openRuntime: dir is for the embedded engine, and nats is set too. Leave out one of them.');
  if (sync === false)
    throw new UsageError(
      "openRuntime: sync: false is for the embedded engine, and nats is set too. Leave it out: on NATS, the server's sync_interval decides.",
    );
  const { openNatsEngine } = await import('@spillway/nats');
  return openNatsEngine({ connection: nats, jetstreamDomain, namespace, maxBytes, replicas, leaseMs, logger });
}

/** 64 random bits for the process, then a count. */
function uniqueIds(): () => string {
  const prefix = randomBytes(8).readBigUInt64BE().toString(36).padStart(13, '0');
  let count = 0;
  return () => prefix + (count++).toString(36);
}
