import { isFinalState } from '@spillway/history';
import { loadPipelines, type Fault, type Params, type Pipeline, type SubmitOptions } from 'spillway';
import { choosePipeline } from '../input/choose-pipeline.ts';
import { firstRows } from '../input/first-rows.ts';
import { inputFilesOf, inputFrom, readOptionsIn, type InputOptions } from '../input/input.ts';
import { attend } from '../job/attend.ts';
import { stampOf } from '../job/job-key.ts';
import { checkKey, closeJob, openJob, type Job, type Request } from '../job/job.ts';
import { exitStatus, statusOf } from '../output/exit-status.ts';
import { failuresIn } from '../output/failures.ts';
import type { OutcomeOptions } from '../output/outcome.ts';
import { checkOutputFile } from '../output/output.ts';
import { untilAborted, withSession, type Session } from '../session.ts';
import { hint } from '../terminal/hint.ts';
import { printJson } from '../terminal/json.ts';
import { note, print } from '../terminal/streams.ts';
import { tuneForOneJob } from '../tuning.ts';
import { finishOthers, mentionUnfinished } from '../unfinished-runs.ts';

interface RunOptions extends OutcomeOptions, InputOptions {
  readonly param?: Params;
  readonly key?: string;
  readonly limit?: number;
  readonly resume?: boolean;
  readonly fresh?: boolean;
  readonly deadlineMs?: number;
  readonly startAt?: number;
  readonly delayMs?: number;
  readonly wait: boolean;
  readonly fail?: readonly string[];
  readonly slow?: readonly Fault[];
}

export async function run(module: string, name: string | undefined, given: RunOptions): Promise<number> {
  const options = { ...given, module: [module] };
  const { param: params, key, limit, resume, fresh, deadlineMs, startAt, delayMs, fail = [], slow = [] } = options;
  const pipelines = await loadPipelines([module]);
  const pipeline = choosePipeline(pipelines, name, module);
  const faults = [...failuresIn(fail, pipelines), ...slow];
  const terms = { params, key, deadlineMs, startAt, delayMs, faults };
  const files = await inputFilesOf(options);
  await checkOutputFile(options, files);
  const stamp = await stampOf(files, [readOptionsIn(options), limit]);
  const input = firstRows(await inputFrom(files, options), limit);
  const isOneOff = (startAt ?? delayMs ?? faults[0]) !== undefined;
  const request = { module, pipeline: pipeline.name, input, stamp, params, deadlineMs, key, isOneOff, resume, fresh };
  if (!options.wait)
    return withSession({ ...options, create: true }, (session) => store(session, pipeline, request, terms, options));

  return withSession({ ...options, pipelines, create: true }, async (session) => {
    const { runtime, signal } = session;
    const job = await untilAborted(openJob(session, request), signal);
    await mentionUnfinished(session, pipelines, job.earlier?.id, options);
    tuneForOneJob();
    const { id, status } = job.earlier ?? {};
    const goesOn = status && (!isFinalState(status) || (resume && (status === 'failed' || status === 'cancelled')));
    if (id && goesOn) await untilAborted(runtime.resume(id), signal);
    const own = await submit(session, pipeline, input, { ...terms, key: job.key }, job);
    note(`Run ${own} of ${pipeline.name} ${newsOf(job, options)}${faults.length > 0 ? ', as a rehearsal' : ''}.`);
    const outcome = await attend(session, own, options, job.key !== undefined);
    if (input === undefined && outcome.failure?.kind === 'schema')
      note('The run was given no input. If it needs one, add: --input FILE');
    await finishOthers(session, options);
    await closeJob(session, { pipeline: pipeline.name, key: job.key });
    return statusOf([outcome], options.allowDegraded);
  });
}

/** Leaves the run to a worker. */
async function store(
  session: Session,
  pipeline: Pipeline,
  request: Request,
  terms: SubmitOptions,
  options: RunOptions,
): Promise<number> {
  const earlier = request.key === undefined ? undefined : await session.jobs.runOfKey(pipeline.name, request.key);
  if (earlier) await untilAborted(checkKey(session, earlier, request), session.signal);
  const id = await submit(session, pipeline, request.input, terms, { earlier });
  await (options.json ? printJson({ id }) : print(id));
  hint('It is stored for a worker. To run it here instead', ['result', id, '--module', request.module], options);
  return exitStatus.succeeded;
}

/** Ctrl-C stops the reading of a new run's input, and then there is no run. It never cancels one that has begun. */
async function submit(
  { runtime, signal }: Session,
  pipeline: Pipeline,
  input: unknown,
  terms: SubmitOptions,
  { earlier }: Job,
): Promise<string> {
  if (earlier) return runtime.submit(pipeline, input as never, terms);
  signal.throwIfAborted();
  const reading = new AbortController();
  const stop = (): void => reading.abort(signal.reason);
  signal.addEventListener('abort', stop);
  return runtime
    .submit(pipeline, input as never, { ...terms, signal: reading.signal })
    .finally(() => signal.removeEventListener('abort', stop));
}

function newsOf({ earlier }: Job, { key, delayMs = 0, startAt = 0 }: RunOptions): string {
  if (key !== undefined) return 'has this key';
  if (earlier)
    return isFinalState(earlier.status) ? 'is this same job, and has ended' : 'is this same job, and goes on';
  return delayMs > 0 || startAt > Date.now() ? 'is stored, to start later' : 'started';
}
