import { cachedNodes, clearNode, contentsOf } from '@spillway/executor';
import { suggest } from '@spillway/graph';
import { callerPatienceMs, knownPipelines, type Store } from '@spillway/journal';
import { UsageError } from '@spillway/base';
import { isEngineError } from '@spillway/engine';
import { isReachedBy } from '@spillway/history';
import type { Cache, CacheFilter, CacheStats } from '../cache-api.ts';
import { checkOptions } from '../option-rules.ts';

/** `runtime.cache`. */
export class CacheOffice implements Cache {
  constructor(
    private readonly store: Store,
    private readonly checkOpen: () => void,
  ) {}

  async stats(filter: CacheFilter = {}): Promise<CacheStats[]> {
    const stats: CacheStats[] = [];
    for (const path of await this.chosen('cache.stats', filter)) stats.push(...(await this.statsOf(path)));
    return stats;
  }

  async clear(filter: CacheFilter = {}): Promise<CacheStats[]> {
    const { store } = this;
    const stats: CacheStats[] = [];
    for (const path of await this.chosen('cache.clear', filter)) {
      stats.push(...(await this.statsOf(path).catch(unlessDamaged)));
      await store.persist(() => clearNode(store, path), callerPatienceMs);
    }
    return stats;
  }

  private async statsOf(path: string): Promise<CacheStats[]> {
    const { store } = this;
    const contents = await store.persist(() => contentsOf(store, path), callerPatienceMs);
    return contents.entries > 0 ? [{ pipeline: pipelineOf(path), path, ...contents }] : [];
  }

  /** The keys of the nodes. A mistyped filter is refused, or the results that it was meant for would quietly stay. */
  private async chosen(call: 'cache.stats' | 'cache.clear', filter: CacheFilter): Promise<string[]> {
    const { store } = this;
    this.checkOpen();
    checkOptions(call, filter);
    const { pipeline, path } = filter;
    const all = [...(await store.persist(() => cachedNodes(store), callerPatienceMs)).keys()].sort();
    const own = all.filter((key) => pipeline === undefined || pipelineOf(key) === pipeline);
    if (pipeline !== undefined && own.length === 0) {
      const { names } = await knownPipelines(store);
      if (!names.includes(pipeline))
        throw new UsageError(`${call}: there is no pipeline '${pipeline}'. ${suggest(pipeline, names)}`);
    }
    if (path === undefined || own.length === 0) return own;
    const chosen = own.filter((key) => [path, `${pipelineOf(key)}/${path}`].some((whole) => isReachedBy(key, whole)));
    if (chosen.length > 0) return chosen;
    throw new UsageError(`${call}: nothing at '${path}' has ever been cached. ${suggest(path, own)}`);
  }
}

function pipelineOf(key: string): string {
  return key.split('/', 1)[0] as string;
}

function unlessDamaged(error: unknown): never[] {
  if (isEngineError(error, 'damaged')) return [];
  throw error;
}
