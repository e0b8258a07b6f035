import { once } from 'node:events';
import { loadPipelines, openRuntime, type Logger } from 'spillway';
import { connectionOf } from '../connection.ts';
import type { Ready, WorkerOptions } from './options.ts';

interface Host {
  readonly logger: Logger;
  readonly stop: AbortSignal;
  readonly announce: (ready: Ready) => void;
}

/** Works until `stop` aborts, and then drains. */
export async function serve(modules: readonly string[], options: WorkerOptions, host: Host): Promise<void> {
  const { concurrency, pool: pools, workerVersion: version, leaseMs, drainMs, maxBytes, replicas } = options;
  const { logger, stop, announce } = host;
  const pipelines = await loadPipelines(modules);
  const connection = await connectionOf(options);
  const runtime = await openRuntime({
    ...connection,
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
  announce({ pipelines: pipelines.map(({ name }) => name), pids: [process.pid] });
  if (!stop.aborted) await once(stop, 'abort');
  logger.info({}, 'Draining: running handlers may finish. Another signal quits at once.');
  await runtime.close();
}
