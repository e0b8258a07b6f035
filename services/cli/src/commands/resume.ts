import { loadPipelines, UsageError, type RunSummary } from 'spillway';
import { commandLine } from '../connection.ts';
import { attend } from '../job/attend.ts';
import { changeOfCode, closeJob } from '../job/job.ts';
import { exitStatus, statusOf } from '../output/exit-status.ts';
import type { OutcomeOptions } from '../output/outcome.ts';
import { checkOutputFile } from '../output/output.ts';
import { untilAborted, withSession, type Session } from '../session.ts';
import { resumeWords } from '../terminal/hint.ts';
import { printJson } from '../terminal/json.ts';
import { note, print } from '../terminal/streams.ts';
import { finishOthers } from '../unfinished-runs.ts';

interface ResumeOptions extends OutcomeOptions {
  readonly wait: boolean;
}

export async function resume(id: string, options: ResumeOptions): Promise<number> {
  const pipelines = await loadPipelines(options.module ?? []);
  await checkOutputFile(options);

  return withSession({ ...options, pipelines }, async (session) => {
    const { runtime, signal } = session;
    const run = await runtime.inspect(id);
    const hasResult = run.status === 'succeeded' || run.status === 'degraded';
    if (options.wait && !hasResult && !pipelines.some(({ name }) => name === run.pipeline))
      await checkWorker(session, run, options);
    const change = !hasResult && (await changeOfCode(session, run, options.module ?? [], true));
    if (change) note(`${change} What is done is kept, and the new code does the rest.`);
    const status = await untilAborted(runtime.resume(id), signal);
    const news = hasResult ? `Run ${id} had already ended: ${status}.` : `Run ${id} of ${run.pipeline} goes on.`;
    if (!options.wait) {
      await (options.json ? printJson({ id, status }) : print(news));
      return exitStatus.succeeded;
    }
    note(news);
    const outcome = await attend(session, id, options, true);
    await finishOthers(session, options);
    await closeJob(session, run);
    return statusOf([outcome], options.allowDegraded);
  });
}

/** A cluster's workers come and go. In a directory with none, nothing would end the wait. */
async function checkWorker({ runtime }: Session, { id, pipeline }: RunSummary, options: ResumeOptions): Promise<void> {
  if (options.nats || (await runtime.workers()).items.some(({ pipelines }) => pipelines.includes(pipeline))) return;
  const command = commandLine(resumeWords(id, { ...options, module: undefined }), options);
  throw new UsageError(
    `No worker has the pipeline ${pipeline}, so run ${id} was not resumed. Give its module: ${command}`,
  );
}
