import type { Logger } from 'spillway';
import { exitStatus, explain } from '../exit-status.ts';
import type { ChildReport, Ready, WorkerOptions } from './options.ts';
import { serve } from './serve.ts';

/** One worker of `--processes`. It drains when its channel closes, which is how a parent both stops it and dies. */
export async function serveParent(modules: readonly string[], options: WorkerOptions, logger: Logger): Promise<number> {
  const stop = new AbortController();
  // A signal to the process group reaches the parent too, so here a second one is not a sign of impatience.
  for (const event of ['SIGTERM', 'SIGINT', 'disconnect']) process.on(event, () => stop.abort());
  if (!process.connected) stop.abort();
  const announce = ({ pipelines }: Ready): void => void tell({ spillway: 'ready', pipelines });
  try {
    await serve(modules, options, { logger, stop: stop.signal, announce });
    return exitStatus.succeeded;
  } catch (error) {
    const problem = explain(error);
    await tell({ spillway: 'failed', ...problem });
    return problem.status;
  }
}

function tell(report: ChildReport): Promise<unknown> {
  return new Promise((resolve) => process.send?.(report, resolve) ?? resolve(undefined));
}
