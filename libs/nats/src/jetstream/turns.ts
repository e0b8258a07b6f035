import { isEngineError } from '@spillway/engine';
import pLimit from 'p-limit';

export type InTurn = <Result>(call: () => Promise<Result>) => Promise<Result>;

/**
 * Keeps to `most` calls at once. When one finds the store unavailable, those that wait reject with it, so that an outage
 * costs them one timeout and not one each.
 */
export function turnsFor(most: number): InTurn {
  const limit = pLimit(most);
  let lastOutage: Error | undefined;
  return (call) => {
    const known = lastOutage;
    return limit(async () => {
      if (lastOutage && lastOutage !== known) throw lastOutage;
      try {
        return await call();
      } catch (error) {
        if (isEngineError(error, 'unavailable')) lastOutage = error;
        throw error;
      }
    });
  };
}
