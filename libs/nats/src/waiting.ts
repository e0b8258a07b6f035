/** Resolves with whether `work` succeeded within `timeoutMs`. Never rejects, and leaves no timer behind. */
export function succeedsWithin(work: Promise<unknown>, timeoutMs: number): Promise<boolean> {
  return new Promise((resolve) => {
    // The immediate lets an answer be read that arrived while this thread was busy.
    const timer = setTimeout(() => setImmediate(resolve, false), timeoutMs);
    void work
      .then(
        () => resolve(true),
        () => resolve(false),
      )
      .finally(() => clearTimeout(timer));
  });
}

const PARTS_IN_FLIGHT = 4;

/** Calls `move` for each part from `first` to below `count`, a few at a time, and stops at the first failure. */
export async function eachPart(first: number, count: number, move: (part: number) => Promise<unknown>): Promise<void> {
  let next = first;
  const lane = async (): Promise<void> => {
    try {
      while (next < count) await move(next++);
    } catch (error) {
      next = count;
      throw error;
    }
  };
  await Promise.all(Array.from({ length: PARTS_IN_FLIGHT }, lane));
}
