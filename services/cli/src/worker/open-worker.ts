import { tuneForRuns } from '../tuning.ts';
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
  tuneForRuns();
  return { runtime, pipelines };
}
