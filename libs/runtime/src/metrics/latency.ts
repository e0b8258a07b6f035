/** The upper bounds of the buckets, ten for each power of ten from 1 ms to about a day. One more bucket takes the rest. */
export const boundsMs: readonly number[] = Array.from({ length: 8 }, (_, power) =>
  [1, 1.25, 1.5, 2, 2.5, 3, 4, 5, 6, 7.5].map((step) => step * 10 ** power),
).flat();

/** How many runs fell in each bucket. Those of several workers can be added up, which percentiles cannot. */
export type Latencies = Record<number, number>;

export function bucketOf(ms: number): number {
  let bucket = 0;
  while (ms > (boundsMs[bucket] ?? Infinity)) bucket++;
  return bucket;
}

export function addLatency(latencies: Latencies, bucket: number, count: number): void {
  latencies[bucket] = (latencies[bucket] ?? 0) + count;
}

export function countUpTo(latencies: Latencies, boundMs: number): number {
  return Object.entries(latencies)
    .filter(([bucket]) => (boundsMs[Number(bucket)] ?? Infinity) <= boundMs)
    .reduce((total, [, count]) => total + count, 0);
}

/** The bound that `share` of the runs kept within. Undefined if there are none. */
export function percentileMs(latencies: Latencies, share: number): number | undefined {
  let wanted = countUpTo(latencies, Infinity) * share;
  for (const [bucket, count] of Object.entries(latencies)) {
    if ((wanted -= count) <= 0) return boundsMs[Number(bucket)] ?? boundsMs.at(-1);
  }
  return undefined;
}
