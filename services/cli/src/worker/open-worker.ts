import { setFlagsFromString } from 'node:v8';
import { loadPipelines, openRuntime, type Logger, type Pipeline, type Runtime } from 'spillway';
import { connectionOf } from '../connection.ts';
import { logStrayErrors } from '../stray-errors.ts';
import type { WorkerOptions } from './options.ts';

export interface OpenWorker {
  readonly runtime: Runtime;
  readonly pipelines: readonly Pipeline[];
}

/** With no modules, the runtime only submits and inspects. */
export async function openWorker(
  modules: readonly string[],
  options: WorkerOptions,
  logger: Logger,
): Promise<OpenWorker> {
  const { concurrency, pool: pools, workerVersion: version, leaseMs, drainMs, maxBytes, replicas } = options;
  const pipelines = await loadPipelines(modules);
  logStrayErrors(logger);
  const runtime = await openRuntime({
    ...(await connectionOf(options)),
    pipelines,
    concurrency,
    pools,
    version,
    leaseMs,
    drainMs,
    retention: { maxAgeMs: options.retentionMaxAgeMs, maxRuns: options.retentionMaxRuns },
    maxBytes,
    replicas,
    logger,
  });
  // With thousands of runs in flight, V8 takes their objects for long-lived and makes them in the old heap, where they keep
  // rows alive after the run has ended. It is set only now, since a changed flag voids the code cache of what loads later.
  setFlagsFromString('--no-allocation-site-pretenuring');
  return { runtime, pipelines };
}
