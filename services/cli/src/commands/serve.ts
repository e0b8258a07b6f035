import { fileURLToPath } from 'node:url';
import type { Limits } from '@spillway/gateway';
import type { Pipeline } from 'spillway';
import type { SqlFunction } from 'spillway/sql';
import { commandLine } from '../connection.ts';
import { exitStatus } from '../output/exit-status.ts';
import { listeningOf } from '../listening.ts';
import { whyNoStore } from '../session.ts';
import { print } from '../terminal/streams.ts';
import { loggerFor } from '../worker/logger.ts';
import { openWorker } from '../worker/open-worker.ts';
import type { WorkerOptions } from '../worker/options.ts';
import { stopSignal, untilStopped } from '../stop-signal.ts';

interface ServeOptions extends WorkerOptions, Limits {
  readonly port: number;
  readonly allowRehearsal?: boolean;
}

/** A worker's handlers get their whole drain after this, so it must fit in what is allowed before SIGKILL. */
const workerGraceMs = 3000;

export async function serve(modules: string[], options: ServeOptions): Promise<number> {
  const { json, drainMs = 25_000 } = options;
  const { serveGateway } = await import('@spillway/gateway');
  const logger = loggerFor(options);
  const listening = await listeningOf(options, logger);
  const stop = stopSignal();
  const absent = modules.length === 0 && (await whyNoStore(options));
  if (absent) logger.warn({}, `${absent} Serving a new, empty one.`);

  const { runtime, pipelines: loaded } = await openWorker(modules, options, logger);
  const pipelines = loaded.map(({ name }) => name);
  const apis = apisOf(loaded);
  const dashboard = fileURLToPath(new URL('dashboard', import.meta.url));
  const settings = { ...options, ...listening, dashboard, apis };
  const gateway = await serveGateway(runtime, settings, logger).catch(async (error: unknown) => {
    await runtime.close();
    throw error;
  });
  const { url } = gateway;
  const work = pipelines.length > 0 ? ` and running ${pipelines.join(', ')}` : '';
  const hasOwnToken = !options.token && listening.token !== false;
  // Output that is not a terminal may end in a log, which others read.
  const link = hasOwnToken && process.stdout.isTTY ? gateway.newLink() : url;
  const lines = [`Serving ${link}${work}`, ...Object.keys(apis).map((api) => `  POST ${url}/api/v1/${api}`)];
  if (hasOwnToken)
    lines.push(`Callers need the token: curl -H "Authorization: Bearer $(${commandLine(['token'], {})})" …`);
  void print(json ? JSON.stringify({ ready: true, url, pipelines, pids: [process.pid] }) : lines.join('\n'));

  await untilStopped(stop, logger);
  await gateway.drain(pipelines.length > 0 ? Math.min(workerGraceMs, drainMs) : drainMs);
  await runtime.close();
  await gateway.close();
  return exitStatus.succeeded;
}

/** The pipeline's name for each `CREATE API`. */
function apisOf(pipelines: readonly (Pipeline & Partial<Pick<SqlFunction, 'apis'>>)[]): Record<string, string> {
  return Object.fromEntries(pipelines.flatMap(({ name, apis = [] }) => apis.map((api) => [api, name])));
}
