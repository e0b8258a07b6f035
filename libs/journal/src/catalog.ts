import { decodeMessage, encodeMessage, isEngineError, type RunStatus } from '@spillway/protocol';
import type { BatchHeader } from './records.ts';
import { callerPatienceMs, type Store } from './store.ts';

/** Enough of a batch to pass over it in a listing. Its journal has the truth. */
export interface BatchListing {
  readonly pipeline: string;
  readonly at: number;
  /** Both absent until all its runs have ended. */
  readonly endedAt?: number;
  readonly statuses?: readonly RunStatus[];
}

export interface Listed extends BatchListing {
  readonly batch: string;
  readonly position: number;
}

export function listBatch(
  store: Store,
  index: 'runs' | 'letters',
  batch: string,
  { pipeline, at }: BatchHeader,
  statuses?: readonly RunStatus[],
): Promise<void> {
  const listing: BatchListing = statuses
    ? { pipeline, at, endedAt: store.clock.now(), statuses: [...new Set(statuses)] }
    : { pipeline, at };
  return store.persist(() => store.engine.indexes.put(index, batch, encodeMessage(listing)), callerPatienceMs);
}

export function unlistLetters(store: Store, batch: string): Promise<void> {
  return store.persist(() => store.engine.indexes.remove('letters', batch), callerPatienceMs);
}

/** Newest first. */
export async function* listedBatches(store: Store, index: 'runs' | 'letters', before?: number): AsyncGenerator<Listed> {
  for await (const { key, position, bytes } of store.engine.indexes.scan(index, before)) {
    yield { ...(decodeMessage(bytes) as BatchListing), batch: key, position };
  }
}

const pipelineLog = 'pipelines';

/** The pipelines that any worker has ever had, so that a mistyped name is refused rather than queued for ever. */
export async function knownPipelines(store: Store): Promise<{ names: string[]; sequence: number }> {
  const last = await store.persist(() => store.engine.logs.last(pipelineLog), callerPatienceMs);
  return { names: last ? (decodeMessage(last.bytes) as string[]) : [], sequence: last?.sequence ?? 0 };
}

export async function registerPipelines(store: Store, own: readonly string[]): Promise<void> {
  for (;;) {
    const { names, sequence } = await knownPipelines(store);
    if (own.every((name) => names.includes(name))) return;
    const bytes = encodeMessage([...new Set([...names, ...own])]);
    try {
      return void (await store.persist(() => store.engine.logs.append(pipelineLog, bytes, sequence), callerPatienceMs));
    } catch (error) {
      if (!isEngineError(error, 'conflict')) throw error;
    }
  }
}
