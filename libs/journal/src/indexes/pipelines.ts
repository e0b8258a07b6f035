import { decodeReplaceable, encodeMessage, isEngineError } from '@spillway/engine';
import { digest } from '@spillway/values';
import { openRecord, sealRecord, type StoredRecord } from '../log/records.ts';
import { callerPatienceMs, type Store } from '../store.ts';
import { isStored, type Tip } from '../log/tip.ts';
import { queueOf } from '../ownership/work-queue.ts';

const pipelineLog = 'pipelines';

/** The pipelines that any worker has ever had, so that a mistyped name is refused rather than queued for ever. */
export async function knownPipelines(store: Store): Promise<{ names: string[]; sequence: number; isDamaged: boolean }> {
  const last = await store.persist(() => store.engine.logs.last(pipelineLog), callerPatienceMs);
  const names = last && (decodeReplaceable(last.bytes, 'The list of pipelines', store.logger) as string[] | undefined);
  return { names: names ?? [], sequence: last?.sequence ?? 0, isDamaged: last !== undefined && !names };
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

/** Undefined if there is none, or it is damaged. */
async function descriptionOf<Node>(
  { engine, logger }: Store,
  name: string,
): Promise<(StoredRecord<Node> & Tip) | undefined> {
  const last = await engine.logs.last(graphLog(name));
  if (!last) return undefined;
  const record = decodeReplaceable(last.bytes, `The description of '${name}'`, logger) as
    StoredRecord<Node> | undefined;
  return record && { ...record, sequence: last.sequence };
}

/**
 * Stores what a pipeline looks like, unless that and its `settings` are as they were. Resolves with a function that tells
 * whether the store still has that record, and so all that was appended to any log before it.
 */
export async function describePipeline(
  store: Store,
  name: string,
  nodes: readonly unknown[],
  settings: unknown,
): Promise<() => Promise<boolean>> {
  const { logs } = store.engine;
  const log = graphLog(name);
  const write = digest([nodes, settings]);
  const last = await descriptionOf(store, name);
  const sequence =
    last?.write === write
      ? last.sequence
      : await logs.append(log, await sealRecord(store, pipelineLog, { write, items: nodes }, 0));
  return () => isStored(logs, log, { sequence, write });
}

/** Whether a worker has ever stored its description. */
export async function isDescribed(store: Store, name: string): Promise<boolean> {
  return (await store.persist(() => store.engine.logs.last(graphLog(name)), callerPatienceMs)) !== undefined;
}

/** By name. */
export async function describedPipelines<Node>(store: Store): Promise<{ name: string; nodes: readonly Node[] }[]> {
  return forEachPipeline(store, async (name) => {
    const record = await descriptionOf<Node>(store, name);
    return { name, nodes: record ? (await openRecord(store, record)).items : [] };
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
