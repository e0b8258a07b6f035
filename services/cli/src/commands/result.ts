import { isFinalState } from '@spillway/history';
import { loadPipelines, UsageError, type Runtime } from 'spillway';
import { commandLine } from '../connection.ts';
import { statusOf } from '../output/exit-status.ts';
import { deliver, type OutcomeOptions } from '../output/outcome.ts';
import { checkOutputFile } from '../output/output.ts';
import { withSession } from '../session.ts';
import { note } from '../terminal/streams.ts';
import { finishOthers } from '../unfinished-runs.ts';
import { changeOfCode, closeJob } from '../job/job.ts';
import { resumeWords } from '../terminal/hint.ts';
import { deliverPartial } from '../output/partial.ts';

export async function result(id: string, options: OutcomeOptions & { readonly partial?: boolean }): Promise<number> {
  const pipelines = await loadPipelines(options.module ?? []);
  await checkOutputFile(options);
  if (options.partial) return withSession(options, (session) => deliverPartial(session, id, options));

  return withSession({ ...options, pipelines }, async (session) => {
    const { runtime, jobs } = session;
    await checkWorker(runtime, id, options);
    const run = await jobs.summaryOf(id);
    const change = run && !isFinalState(run.status) && (await changeOfCode(session, run, options.module ?? [], false));
    if (change)
      throw new UsageError(
        `${change} To do the rest with the new code: ${commandLine(resumeWords(id, options), options)}`,
      );
    const outcome = await deliver(session, id, options);
    await finishOthers(session, options);
    if (run) await closeJob(session, run);
    return statusOf([outcome], options.allowDegraded);
  });
}

/** A cluster's workers come and go, so there the wait goes on. In a directory, nothing would end it. */
async function checkWorker(runtime: Runtime, id: string, options: OutcomeOptions): Promise<void> {
  if (options.nats && isFinalState((await runtime.inspect(id)).status)) return;
  // In this order, so that a worker that ends the run and leaves is not missed twice.
  const workers = await runtime.workers();
  const { status, pipeline } = await runtime.inspect(id);
  if (isFinalState(status)) return;
  if (status === 'paused' && !options.nats) {
    const command = commandLine(resumeWords(id, options), options);
    throw new UsageError(`Run ${id} is paused. Add --partial for the rows that are done, or go on with: ${command}`);
  }
  if (workers.items.some(({ pipelines }) => pipelines.includes(pipeline))) {
    note(`Waiting for run ${id}.`);
    return;
  }
  const problem = `Run ${id} has not ended, and no worker has the pipeline ${pipeline}.`;
  if (options.nats) {
    note(`${problem} Waiting for one: ${commandLine(['worker', 'MODULE'], options)}`);
    return;
  }
  throw new UsageError(`${problem} Resume it with: ${commandLine(['result', id, '--module', 'MODULE'], options)}`);
}
