import { decodeMessage, digest, encodeMessage, isEngineError } from '@spillway/protocol';
import { headOf, openRecord, sealRecord } from './records.ts';
import { callerPatienceMs, type Store } from './store.ts';
import { queueOf } from './work-queue.ts';

const pipelineLog = 'pipelines';

/** The pipelines that any worker has ever had, so that a mistyped name is refused rather than queued for ever. */
export async function knownPipelines(store: Store): Promise<{ names: string[]; sequence: number }> {
  const last = await store.persist(() => store.engine.logs.last(pipelineLog), callerPatienceMs);
  return { names: last ? (decodeMessage(last.bytes) as string[]) : [], sequence: last?.sequence ?? 0 };
}

export async function registerPipelines(store: Store, own: readonly string[], patienceMs: number): Promise<void> {
  for (;;) {
    const { names, sequence } = await knownPipelines(store);
    if (own.every((name) => names.includes(name))) return;
    const bytes = encodeMessage([...new Set([...names, ...own])]);
    try {
      await store.persist(() => store.engine.logs.append(pipelineLog, bytes, sequence), patienceMs);
      return;
    } catch (error) {
      if (!isEngineError(error, 'conflict')) throw error;
    }
  }
}

function graphLog(pipeline: string): string {
  return `graph/${pipeline}`;
}

/** Stores what a pipeline looks like, unless it is as it was. */
export async function describePipeline(store: Store, name: string, nodes: readonly unknown[]): Promise<void> {
  const { logs } = store.engine;
  const write = digest(nodes);
  const last = await logs.last(graphLog(name));
  if (last && headOf(last).write === write) return;
  await logs.append(graphLog(name), await sealRecord(store, pipelineLog, { write, items: nodes }, 0));
}

/** By name. */
export async function describedPipelines<Node>(store: Store): Promise<{ name: string; nodes: readonly Node[] }[]> {
  return forEachPipeline(store, async (name) => {
    const last = await store.engine.logs.last(graphLog(name));
    return { name, nodes: last ? (await openRecord<Node>(store, last.bytes)).items : [] };
  });
}

/** For each pipeline, by name: the batches that no worker has taken yet. */
export function queuedBatches(store: Store): Promise<{ pipeline: string; batches: number }[]> {
  const { queues } = store.engine;
  return forEachPipeline(store, async (pipeline) => ({ pipeline, batches: await queues.depth(queueOf(pipeline)) }));
}

async function forEachPipeline<T>(store: Store, read: (name: string) => Promise<T>): Promise<T[]> {
  return Promise.all((await knownPipelines(store)).names.toSorted().map(read));
}
