export interface CacheFilter {
  readonly pipeline?: string;
  /** Of a node, or of a container with all the nodes in it. The pipeline's name may be left out of it. */
  readonly path?: string;
}

/** What the cache holds for one node, over all its versions. */
export interface CacheStats {
  readonly pipeline: string;
  readonly path: string;
  readonly entries: number;
  readonly bytes: number;
  /** When an entry was last stored or reused, in epoch milliseconds. */
  readonly lastUsedAt: number;
}

/** The results that nodes with a `cache` have stored. */
export interface Cache {
  /** For each node that has any entries, in the order of their paths. */
  stats(filter?: CacheFilter): Promise<CacheStats[]>;
  /** Removes the entries, for every worker, and resolves with what `stats` had for them. With no filter it removes all. */
  clear(filter?: CacheFilter): Promise<CacheStats[]>;
}
