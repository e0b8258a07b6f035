import { setTimeout as sleep } from 'node:timers/promises';
import { UsageError } from '@spillway/base';
import { isFinalState } from '@spillway/history';
import type { ActorView, RunStatus, Runtime } from 'spillway';
import type { ProgressBar } from '../terminal/progress-bar.ts';
import { note } from '../terminal/streams.ts';
import { brief } from '../terminal/text.ts';

/** A run that is over by then is not worth watching. */
const quietMs = 300;
/** With no terminal, only the reasons for waiting are wanted, and seldom. */
const lookEveryMs = 2000;

/** Resolves as `work` does. Meanwhile it shows the run's progress on a terminal, and says anywhere why the run waits. */
export async function following<T>(runtime: Runtime, id: string, work: Promise<T>): Promise<T> {
  const ended = new AbortController();
  // A broken display must not cost the result.
  follow(runtime, id, ended.signal).catch((error: unknown) => {
    if (!ended.signal.aborted && !(error instanceof UsageError)) note(brief(`Progress is not shown: ${String(error)}`));
  });
  try {
    return await work;
  } finally {
    ended.abort();
  }
}

async function follow(runtime: Runtime, id: string, signal: AbortSignal): Promise<void> {
  const drawsBar = process.stderr.isTTY && process.env.TERM !== 'dumb';
  const told = new Set<string>();
  let bar: ProgressBar | undefined;
  let status: RunStatus | undefined;
  signal.addEventListener('abort', () => bar?.stop());
  // A watch ends at once if a replay has not yet begun its revision, hence the loop.
  for (;;) {
    await sleep(drawsBar ? quietMs : lookEveryMs, undefined, { signal });
    const drawing = drawsBar && (await import('../terminal/progress-bar.ts'));
    const pipelines = drawing && !bar ? await runtime.pipelines() : [];
    for await (const run of drawing ? runtime.watch(id, { signal }) : [await runtime.inspect(id)]) {
      if (signal.aborted || isFinalState(run.status)) break;
      for (const { path, waitingFor = '' } of waiting(run)) {
        if (!told.has(waitingFor)) note(brief(`${path} waits for ${waitingFor}.`));
        told.add(waitingFor);
      }
      if (run.status === 'paused' && status !== 'paused')
        note(`Run ${id} is paused. Waiting for it to be resumed; Ctrl-C leaves it so.`);
      status = run.status;
      if (drawing)
        (bar ??= drawing.progressBar(pipelines.find(({ name }) => name === run.pipeline)?.nodes ?? [])).show(run);
    }
  }
}

function waiting(actor: ActorView): ActorView[] {
  return actor.waitingFor ? [actor] : actor.children.flatMap(waiting);
}
