/** About how many bytes `value` takes when encoded. Once that is past `limit`, it stops counting. */
export function weigh(value: unknown, limit: number): number {
  if (typeof value === 'string') return value.length + 2;
  if (typeof value !== 'object' || value === null) return typeof value === 'bigint' ? String(value).length : 8;
  let total = 2;
  if (Array.isArray(value)) {
    for (let index = 0; index < value.length && total <= limit; index++) total += weigh(value[index], limit - total);
    return total;
  }
  if (value.constructor !== Object)
    return ArrayBuffer.isView(value) ? value.byteLength : value instanceof Date ? 12 : Infinity;
  for (const key in value) {
    total += key.length + weigh((value as Record<string, unknown>)[key], limit - total);
    if (total > limit) break;
  }
  return total;
}
