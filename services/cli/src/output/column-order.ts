import { tablesIn } from '@spillway/values';

/** A run's value. An object lists a key like `2023` first, so a row that has one is given as a Map, in the order of its columns. */
export async function inColumnOrder(value: unknown, asStream: () => object): Promise<unknown> {
  if (!Array.isArray(value) || !value.some(isReordered)) return value;
  const places = new Map<string, number>();
  for await (const { columns } of tablesIn(asStream()) ?? []) {
    for (const { name } of columns) if (!places.has(name)) places.set(name, places.size);
  }
  const placeOf = ([name]: [string, unknown]): number => places.get(name) ?? places.size;
  return value.map((row: unknown) =>
    isReordered(row) ? new Map(Object.entries(row).sort((one, other) => placeOf(one) - placeOf(other))) : row,
  );
}

function isReordered(row: unknown): row is object {
  const isPlain = typeof row === 'object' && row !== null && Object.getPrototypeOf(row) === Object.prototype;
  return isPlain && /^\d+$/.test(Object.keys(row)[0] ?? '');
}
