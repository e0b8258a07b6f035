import { suggest } from '@spillway/graph';
import { loadPipelines, UsageError, type Params, type Pipeline } from 'spillway';
import { checkOutput } from 'spillway/connectors';
import { statusOf } from '../exit-status.ts';
import { inputFrom, type InputOptions } from '../input.ts';
import { deliver, outcomeOf, type OutcomeOptions } from '../outcome.ts';
import { withSession } from '../session.ts';
import { note } from '../terminal/streams.ts';
import { announceResumed, finishOthers } from '../unfinished-runs.ts';

interface RunOptions extends OutcomeOptions, InputOptions {
  readonly param?: Params;
  readonly key?: string;
  readonly deadlineMs?: number;
}

export async function run(module: string, name: string | undefined, options: RunOptions): Promise<number> {
  const { output, param: params, key, deadlineMs } = options;
  const pipelines = await loadPipelines([module]);
  const pipeline = choose(pipelines, name, module);
  if (output !== undefined) await checkOutput(output);
  const input = await inputFrom(options);
  await announceResumed(pipelines, options);

  return withSession({ ...options, pipelines, create: true }, async (session) => {
    const { runtime, signal } = session;
    signal.addEventListener('abort', () => note('Stopping. Press Ctrl-C again to quit at once.'));
    const id = await runtime.submit(pipeline, input, { params, key, deadlineMs, signal });
    note(`Run ${id} of ${pipeline} ${key === undefined ? 'started' : 'has this key'}.`);
    const outcome = await outcomeOf(runtime, id, options);
    await deliver(session, outcome, { ...options, module: [module] });
    signal.throwIfAborted();
    await finishOthers(session, options);
    return statusOf([outcome], options.allowDegraded);
  });
}

function choose(pipelines: readonly Pipeline[], name: string | undefined, module: string): string {
  const names = pipelines.map((pipeline) => pipeline.name);
  const chosen = name ?? (names.length === 1 ? names[0] : undefined);
  if (chosen === undefined) throw new UsageError(`${module} exports several pipelines. Name one: ${names.join(', ')}.`);
  if (!names.includes(chosen)) throw new UsageError(`${module} has no pipeline '${chosen}'. ${suggest(chosen, names)}`);
  return chosen;
}
