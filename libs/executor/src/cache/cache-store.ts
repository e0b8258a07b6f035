import type { Clock, Logger } from '@spillway/base';
import type { Engine } from '@spillway/engine';

/** What the cache needs of a runtime. */
export interface CacheStore {
  readonly engine: Engine;
  readonly clock: Clock;
  readonly logger: Logger;
  /** Different at every call in any process. */
  readonly uniqueId: () => string;
}
