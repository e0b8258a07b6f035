import { maxBatchRows } from '../batches.ts';
import type { Fields } from '../plain.ts';
import type { Shape } from './shape.ts';

export interface Budget {
  readonly groupRows: number;
  readonly memoryBytes: number;
}

const mebibyte = 1024 * 1024;
const groupBytes = 16 * mebibyte;
const maxChunksPerGroup = 60;

/** About how much room a plain value takes in DuckDB. */
export function bytesOf(value: unknown): number {
  if (typeof value === 'string') return 16 + (value.length > 12 ? Buffer.byteLength(value) : 0);
  if (typeof value !== 'object' || value === null || value instanceof Date) return 8;
  if (value instanceof Uint8Array) return 16 + value.length;
  let bytes = 16;
  if (Array.isArray(value) || value instanceof Map) for (const item of value) bytes += bytesOf(item);
  else for (const key in value) bytes += 16 + bytesOf(key) + bytesOf((value as Fields)[key]);
  return bytes;
}

/** The number of vectors that a column of this shape is stored as. */
function partsOf(shape: Shape): number {
  if (typeof shape === 'string') return 1;
  if (shape.kind === 'struct') return [...shape.fields.values()].reduce((sum, field) => sum + partsOf(field), 1);
  return (shape.kind === 'map' ? 3 : 1) + partsOf(shape.item);
}

/**
 * DuckDB holds a row group in memory, so wide rows get shorter groups. It fills any more memory that it is
 * given with cached blocks, so it gets what one group needs.
 */
export function budgetFor(shapes: readonly Shape[], largestChunkBytes: number): Budget {
  const chunks = Math.min(Math.ceil(groupBytes / largestChunkBytes), maxChunksPerGroup);
  const parts = shapes.reduce((sum, shape) => sum + partsOf(shape), 0);
  return {
    groupRows: chunks * maxBatchRows,
    memoryBytes: 4 * groupBytes + 8 * largestChunkBytes + 2 * mebibyte * parts,
  };
}
