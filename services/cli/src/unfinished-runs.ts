import { setTimeout as sleep } from 'node:timers/promises';
import type { Pipeline, RunSummary } from 'spillway';
import type { GlobalOptions } from './connection.ts';
import { untilAborted, whyNoStore, withRuntime, type Session } from './session.ts';
import { note } from './terminal/streams.ts';

const mostNamed = 5;
const mostPendingRead = 200;
const askForWorkersAfterMs = 100;

/**
 * Names and returns the runs that the embedded engine will resume once it is opened with `pipelines`. It looks first,
 * as a client, since a short run could be over before a runtime that resumes it had listed it. A parked run is not named.
 */
export async function announceResumed(pipelines: readonly Pipeline[], options: GlobalOptions): Promise<RunSummary[]> {
  if (options.nats || pipelines.length === 0 || (await whyNoStore(options))) return [];
  const orphans = await withRuntime(options, async (runtime) => {
    const served = new Set((await runtime.workers()).items.flatMap((worker) => worker.pipelines));
    const unserved = pipelines.map(({ name }) => name).filter((name) => !served.has(name));
    const found: RunSummary[] = [];
    for (const pipeline of unserved)
      found.push(...(await runtime.runs({ pipeline, status: 'running', limit: mostNamed + 1 })).items);
    // Of all pipelines, since a search for those of one would pass over every delayed run of the others.
    const { items } = await runtime.runs({ status: 'pending', limit: mostPendingRead });
    return [
      ...found,
      ...items.filter(({ pipeline, startAt = 0 }) => unserved.includes(pipeline) && startAt <= Date.now()),
    ];
  });
  const due = orphans.filter(({ parkedUntil }) => parkedUntil === undefined);
  for (const { id, pipeline } of due.slice(0, mostNamed)) {
    note(`Resuming run ${id} of ${pipeline}, which an earlier process left unfinished.`);
  }
  if (due.length > mostNamed) note('Resuming other unfinished runs too.');
  return orphans;
}

/** Waits for the resumed and child runs of this process, unless a cluster has other workers to hand them to. */
export async function finishOthers({ runtime, signal }: Session, options: GlobalOptions): Promise<void> {
  const idle = runtime.idle().then(() => true);
  // Listing a cluster's workers takes longer than most runs, and there is seldom anything to wait for.
  if (await Promise.race([idle, sleep(askForWorkersAfterMs, false, { ref: false })])) return;
  if (options.nats && (await runtime.workers()).items.length > 1) return;
  const notice = setTimeout(() => note('Waiting for resumed and child runs. Ctrl-C leaves them for later.'), 500);
  await untilAborted(idle, signal).finally(() => clearTimeout(notice));
}
