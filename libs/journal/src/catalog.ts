import { decodeMessage, encodeMessage, isEngineError, type RunHistory, type RunStatus } from '@spillway/protocol';
import type { BatchHistory } from './batch-history.ts';
import type { BatchHeader } from './records.ts';
import { callerPatienceMs, type Store } from './store.ts';

/** Enough of a batch to pass over it in a listing or a sweep. Its journal has the truth. */
export interface BatchListing {
  readonly pipeline: string;
  readonly at: number;
  /** Set while a streamed input is being stored, when it has blobs but no journal yet. */
  readonly isUploading?: boolean;
  /** Absent until all its runs have ended. */
  readonly ended?: {
    readonly at: number;
    readonly runs: number;
    readonly statuses: readonly RunStatus[];
    readonly hasOpenLetters: boolean;
    readonly isPlain: boolean;
  };
}

export interface Listed extends BatchListing {
  readonly batch: string;
  readonly position: number;
}

export interface EndedBatch {
  readonly batch: string;
  readonly header: BatchHeader;
  /** One for each run that it still has. */
  readonly statuses: readonly RunStatus[];
  readonly letters: 'none' | 'open' | 'closed';
  /** Set if it is known to have no blobs and no commands. */
  readonly isPlain?: boolean;
}

export function listBatch(
  store: Store,
  index: 'runs' | 'letters',
  batch: string,
  { pipeline, at }: BatchHeader,
  ended?: BatchListing['ended'],
): Promise<void> {
  const bytes = encodeMessage({ pipeline, at, ended } satisfies BatchListing);
  return store.persist(() => store.engine.indexes.put(index, batch, bytes), callerPatienceMs);
}

/** So that the blobs can be found and removed if this process dies before the run is stored. */
export function listUpload(store: Store, batch: string, pipeline: string): Promise<void> {
  const bytes = encodeMessage({ pipeline, at: store.clock.now(), isUploading: true } satisfies BatchListing);
  return store.persist(() => store.engine.indexes.put('runs', batch, bytes), callerPatienceMs);
}

/** Updates the indexes for a batch whose runs have all ended. */
export async function listEnded(
  store: Store,
  { batch, header, statuses, letters, isPlain = false }: EndedBatch,
): Promise<void> {
  const ended = { at: store.clock.now(), runs: statuses.length, statuses: [...new Set(statuses)] };
  await Promise.all([
    listBatch(store, 'runs', batch, header, {
      ...ended,
      hasOpenLetters: letters === 'open',
      isPlain: isPlain && letters === 'none',
    }),
    letters === 'closed' && store.persist(() => store.engine.indexes.remove('letters', batch), callerPatienceMs),
  ]);
}

/** As `listEnded`, from what the journal says. It does nothing if a run is unfinished. */
export async function relist(store: Store, history: BatchHistory): Promise<void> {
  const { batch, header } = history;
  if (!header || history.unfinished.length > 0) return;
  const statuses = history.present.map((number) => (history.runs[number] as RunHistory).status);
  await listEnded(store, { batch, header, statuses, letters: history.hasOpenLetters ? 'open' : 'closed' });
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
      await store.persist(() => store.engine.logs.append(pipelineLog, bytes, sequence), callerPatienceMs);
      return;
    } catch (error) {
      if (!isEngineError(error, 'conflict')) throw error;
    }
  }
}
