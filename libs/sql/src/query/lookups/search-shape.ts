import type { External } from '../../connectors/external.ts';
import type { Staged } from '../stage.ts';
import type { Tree } from '../tree.ts';

export interface VectorJoin {
  readonly join: Tree;
  readonly type: 'inner' | 'left';
  /** The call of `ip`. */
  readonly score: Tree;
  /** Its argument from the left. */
  readonly vector: Tree;
  readonly limit: Tree;
}

/** A vector join on a table that has `search`. Each left row has its `vector`. */
export interface Search extends VectorJoin {
  readonly external: External;
  readonly left: Staged;
}
