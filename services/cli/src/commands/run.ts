import { loadPipelines, type Fault, type Params, type RunSummary } from 'spillway';
import { choosePipeline } from '../input/choose-pipeline.ts';
import { exitStatus, statusOf } from '../output/exit-status.ts';
import { failuresIn } from '../output/failures.ts';
import { inputFilesOf, inputFrom, readOptionsIn, type InputOptions } from '../input/input.ts';
import { jobKey } from '../job-key.ts';
import { deliver, type OutcomeOptions } from '../output/outcome.ts';
import { checkOutputFile } from '../output/output.ts';
import { withSession } from '../session.ts';
import { hint } from '../terminal/hint.ts';
import { printJson } from '../terminal/json.ts';
import { note, print } from '../terminal/streams.ts';
import { tuneForOneJob } from '../tuning.ts';
import { announceResumed, finishOthers } from '../unfinished-runs.ts';

interface RunOptions extends OutcomeOptions, InputOptions {
  readonly param?: Params;
  readonly key?: string;
  readonly deadlineMs?: number;
  readonly startAt?: number;
  readonly delayMs?: number;
  readonly wait: boolean;
  readonly fail?: readonly string[];
  readonly slow?: readonly Fault[];
}

export async function run(module: string, name: string | undefined, options: RunOptions): Promise<number> {
  const { param: params, key, deadlineMs, startAt, delayMs, fail = [], slow = [] } = options;
  const pipelines = await loadPipelines([module]);
  const pipeline = choosePipeline(pipelines, name, module);
  const faults = [...failuresIn(fail, pipelines), ...slow];
  const terms = { params, key, deadlineMs, startAt, delayMs, faults };
  const files = await inputFilesOf(options);
  await checkOutputFile(options, files);
  const input = await inputFrom(files, options);

  if (!options.wait) {
    return withSession({ ...options, create: true }, async ({ runtime, signal }) => {
      const id = await runtime.submit(pipeline, input as never, { ...terms, signal });
      await (options.json ? printJson({ id }) : print(id));
      hint('It is stored for a worker. To run it here instead', ['result', id, '--module', module], options);
      return exitStatus.succeeded;
    });
  }
  const resumed = await announceResumed(pipelines, options);
  const ownKey = await keyToResumeBy(module, pipeline.name, files, options, resumed);
  return withSession({ ...options, pipelines, create: true }, async (session) => {
    const { runtime, signal } = session;
    signal.addEventListener('abort', () => note('Stopping. Press Ctrl-C again to quit at once.'));
    tuneForOneJob();
    const id = await runtime.submit(pipeline, input as never, { ...terms, key: key ?? ownKey, signal });
    const isDelayed = (delayMs ?? 0) > 0 || (startAt ?? 0) > Date.now();
    const start = resumed.some((run) => run.id === id) ? 'is this same job, so no other is started' : 'started';
    const news = key !== undefined ? 'has this key' : isDelayed ? 'is stored, to start later' : start;
    note(`Run ${id} of ${pipeline.name} ${news}${faults.length > 0 ? ', as a rehearsal' : ''}.`);
    const outcome = await deliver(session, id, { ...options, module: [module] });
    if (input === undefined && outcome.failure?.kind === 'schema')
      note('The run was given no input. If it needs one, add: --input FILE');
    signal.throwIfAborted();
    await finishOthers(session, options);
    return statusOf([outcome], options.allowDegraded);
  });
}

/** Only for a plain run over files. With no file, or with times or faults of its own, a command means a new run. */
async function keyToResumeBy(
  module: string,
  pipeline: string,
  files: readonly string[],
  options: RunOptions,
  resumed: readonly RunSummary[],
): Promise<string | undefined> {
  const { nats, param, deadlineMs, startAt, delayMs, fail = [], slow = [] } = options;
  const hasTerms = (deadlineMs ?? startAt ?? delayMs ?? fail[0] ?? slow[0]) !== undefined;
  if (nats || hasTerms || files.length === 0 || files.includes('-')) return undefined;
  return jobKey({ pipeline, files: [module, ...files], settings: [param, readOptionsIn(options)] }, resumed);
}
