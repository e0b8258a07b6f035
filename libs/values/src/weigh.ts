import { areNumbers, maxDepth } from './copy.ts';

/** About how many bytes `value` takes when encoded. Once that is past `limit`, it stops counting, so `value` may contain itself. */
export function weigh(value: unknown, limit: number, depth = 0): number {
  if (typeof value === 'string') return value.length + 2;
  if (typeof value !== 'object' || value === null) return typeof value === 'bigint' ? String(value).length : 8;
  if (depth > maxDepth) return Infinity;
  let total = 2;
  if (Array.isArray(value)) {
    if (typeof value[0] === 'number' && areNumbers(value)) return total + 8 * value.length;
    for (let index = 0; index < value.length && total <= limit; index++)
      total += weigh(value[index], limit - total, depth + 1);
    return total;
  }
  if (value.constructor !== Object) {
    if (ArrayBuffer.isView(value) || value instanceof ArrayBuffer) return value.byteLength;
    if (value instanceof Date) return 12;
    if (value instanceof RegExp) return value.source.length + 8;
    if (value instanceof Map || value instanceof Set) return weigh([...value], limit, depth);
  }
  for (const key in value) {
    total += key.length + weigh((value as Record<string, unknown>)[key], limit - total, depth + 1);
    if (total > limit) break;
  }
  return total;
}
