import type { Probed } from '@spillway/gateway';
import type { Logger } from 'spillway';
import { exitStatus } from '../output/exit-status.ts';
import { listeningOf } from '../listening.ts';
import { print } from '../terminal/streams.ts';
import { loggerFor } from '../worker/logger.ts';
import type { Ready, WorkerOptions } from '../worker/options.ts';
import { stopSignal, untilStopped } from '../stop-signal.ts';

export async function worker(modules: string[], options: WorkerOptions): Promise<number> {
  const { processes, supervised, json } = options;
  const logger = loggerFor(options);
  if (supervised) return (await import('../worker/child.ts')).serveParent(modules, options, logger);

  let probed: Probed | undefined;
  const url = await listenForProbes(() => probed, options, logger);
  const announce = (ready: Ready): void =>
    void print(json ? JSON.stringify({ ready: true, ...ready, url }) : line(ready, url));

  if (processes) {
    const crew = (probed = new (await import('../worker/crew.ts')).Crew());
    return (await import('../worker/parent.ts')).superviseProcesses(processes, crew, logger, announce);
  }
  const stop = stopSignal();
  const { runtime, pipelines } = await (await import('../worker/open-worker.ts')).openWorker(modules, options, logger);
  probed = runtime;
  announce({ pipelines: pipelines.map(({ name }) => name), pids: [process.pid] });
  await untilStopped(stop, logger);
  await runtime.close();
  return exitStatus.succeeded;
}

/** The port is open from before the worker starts until its process ends, so that a start or a drain is not taken for death. */
async function listenForProbes(
  probed: () => Probed | undefined,
  options: WorkerOptions,
  logger: Logger,
): Promise<string | undefined> {
  const { port } = options;
  if (port === undefined) return undefined;
  const listening = await listeningOf({ ...options, port }, logger);
  return (await import('@spillway/gateway')).serveProbes(probed, listening, logger);
}

function line({ pipelines, pids }: Ready, url: string | undefined): string {
  return `Worker ready: ${pipelines.join(', ')} (pid ${pids.join(', ')}).${url ? ` Probes at ${url}` : ''}`;
}
