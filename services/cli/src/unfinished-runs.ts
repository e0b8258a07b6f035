import { setTimeout as sleep } from 'node:timers/promises';
import type { Pipeline } from 'spillway';
import { commandLine, type GlobalOptions } from './connection.ts';
import { untilAborted, type Session } from './session.ts';
import { resumeWords } from './terminal/hint.ts';
import { note } from './terminal/streams.ts';

const mostNamed = 3;
const askForWorkersAfterMs = 100;

/** Names the runs of `pipelines` that nothing works on, but for the run `own` and its children. */
export async function mentionUnfinished(
  { jobs }: Session,
  pipelines: readonly Pipeline[],
  own: string | undefined,
  options: GlobalOptions & { readonly module: readonly string[] },
): Promise<void> {
  let named = 0;
  for await (const { id, pipeline, status, parent } of jobs.leftUnfinished(pipelines.map(({ name }) => name))) {
    if (own !== undefined && (id === own || parent === own)) continue;
    if (++named > mostNamed) {
      note(`There are more unfinished runs. To list them: ${commandLine(['runs'], options)}`);
      return;
    }
    const command = commandLine(resumeWords(id, { module: options.module }), options);
    note(
      `Another job is ${status === 'paused' ? status : 'unfinished'}, and is left alone: run ${id} of ${pipeline}. To go on with it: ${command}`,
    );
  }
}

/** Waits for the child runs of this process, unless a cluster has other workers to hand them to. */
export async function finishOthers({ runtime, signal }: Session, options: GlobalOptions): Promise<void> {
  const idle = runtime.idle().then(() => true);
  // Listing a cluster's workers takes longer than most runs, and there is seldom anything to wait for.
  if (await Promise.race([idle, sleep(askForWorkersAfterMs, false, { ref: false })])) return;
  if (options.nats && (await runtime.workers()).items.length > 1) return;
  const notice = setTimeout(() => note('Waiting for child runs. Ctrl-C leaves them for later.'), 500);
  await untilAborted(idle, signal).finally(() => clearTimeout(notice));
}
