import { numberAt, packNumbers } from './fields.ts';
import type { Tables } from './tables.ts';

/** For a bucket that keeps the number of its entries under key 0, since counting them would hold the lock for long. */
export function sizeOf(tables: Tables, bucket: string): number {
  const size = tables.get(bucket, 0);
  return size ? numberAt(size, 0) : 0;
}

export function resize(tables: Tables, bucket: string, by: number): void {
  const size = sizeOf(tables, bucket) + by;
  if (size > 0) tables.put(bucket, 0, packNumbers(size));
  else tables.remove(bucket, 0);
}
