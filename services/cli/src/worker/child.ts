import type { Logger, Runtime } from 'spillway';
import { exitStatus, explain } from '../output/exit-status.ts';
import { openWorker } from './open-worker.ts';
import type { ChildReport, Question, WorkerOptions } from './options.ts';
import { untilStopped } from '../stop-signal.ts';

/** One worker of `--processes`. It drains when its channel closes, which is how a parent both stops it and dies. */
export async function serveParent(modules: readonly string[], options: WorkerOptions, logger: Logger): Promise<number> {
  const stop = new AbortController();
  // A signal to the process group reaches the parent too, so here a second one is not a sign of impatience.
  for (const event of ['SIGTERM', 'SIGINT', 'disconnect']) process.on(event, () => stop.abort());
  if (!process.connected) stop.abort();
  try {
    const { runtime, pipelines } = await openWorker(modules, options, logger);
    process.on('message', (question: Question) => void answer(runtime, question).then(tell));
    void tell({ spillway: 'ready', pipelines: pipelines.map(({ name }) => name) });
    await untilStopped(stop.signal, logger);
    await runtime.close();
    return exitStatus.succeeded;
  } catch (error) {
    const problem = explain(error);
    await tell({ spillway: 'failed', ...problem });
    return problem.status;
  }
}

async function answer(runtime: Runtime, { id, topic }: Question): Promise<ChildReport> {
  try {
    if (topic === 'metrics') return { spillway: 'answer', id, text: await runtime.metrics() };
    await runtime.ready();
    return { spillway: 'answer', id };
  } catch (error) {
    return { spillway: 'answer', id, problem: (error as Error).message };
  }
}

function tell(report: ChildReport): Promise<unknown> {
  return new Promise((resolve) => process.send?.(report, resolve) ?? resolve(undefined));
}
