import { randomUUID } from 'node:crypto';
import { systemClock, type Clock, type Logger } from '@spillway/base';
import type { Engine } from '@spillway/engine';
import { Registry } from '@spillway/graph';
import { Store } from '@spillway/journal';
import { Client } from '@spillway/runtime';
import type { Pipeline, Runtime } from 'spillway';
import { quiet } from '../contract/contract-kit.ts';

const uniqueId = () => randomUUID().slice(-12);

/** A worker on an engine that the test has opened, and may watch. It does not drain, and closing it closes the engine. */
export async function workerOn(
  engine: Engine,
  pipelines: readonly Pipeline[],
  {
    recordsPerCheckpoint,
    logger = quiet,
    clock = systemClock,
  }: { recordsPerCheckpoint?: number; logger?: Logger; clock?: Clock } = {},
): Promise<Runtime> {
  const worker = new Client({
    wire: { id: uniqueId(), engine, clock, logger, leaseMs: 20_000 },
    store: new Store({ engine, clock, logger, uniqueId, recordsPerCheckpoint }),
    registry: new Registry(pipelines),
    random: Math.random,
    options: { drainMs: 0 },
  });
  await worker.start();
  return worker;
}
