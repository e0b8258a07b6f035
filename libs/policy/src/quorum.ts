/** A count, or a share such as `'95%'`. */
export type MinSuccess = number | `${number}%`;

/** How many of `total` must succeed. */
export function quorum(minSuccess: MinSuccess, total: number): number {
  if (typeof minSuccess === 'number') return minSuccess;
  // The allowance keeps 7% of 100 at 7, which binary fractions would round up to 8.
  return Math.max(0, Math.ceil((Number.parseFloat(minSuccess) * total) / 100 - 1e-9));
}
