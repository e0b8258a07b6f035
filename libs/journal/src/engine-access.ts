import type { Logger } from '@spillway/base';
import type { Engine } from '@spillway/engine';

/** What the parts of a `Store` need of it. */
export interface EngineAccess {
  readonly engine: Engine;
  readonly logger: Logger;
  readonly uniqueId: () => string;
  persist<T>(call: () => Promise<T>, patienceMs: number): Promise<T>;
}
