import { isRow } from './objects.ts';

/** Whether an object lists the key before its others, as it does any that could be an array's index. */
function isIndex(key: string): boolean {
  return /^(0|[1-9]\d*)$/.test(key) && Number(key) < 2 ** 32 - 1;
}

/** The keys that the rows have, in the order of their first use, and whether every row is an object with just those, in order. */
export function keysIn(rows: readonly unknown[]): { keys: string[]; isRegular: boolean } {
  const keys = isRow(rows[0]) ? Object.keys(rows[0]) : [];
  let all: Set<string> | undefined;
  for (const row of rows) {
    if (hasKeys(row, keys)) continue;
    all ??= new Set(keys);
    if (isRow(row)) for (const key in row) all.add(key);
  }
  return all ? { keys: [...all], isRegular: false } : { keys, isRegular: true };
}

/** Whether the row is an object with just these keys, in this order. */
export function hasKeys(row: unknown, keys: readonly string[]): boolean {
  if (!isRow(row)) return false;
  let place = 0;
  for (const key in row) if (key !== keys[place++]) return false;
  return place === keys.length;
}

/**
 * An object lists keys like `2023` first, wherever they were put. So each goes back behind the column that it followed in
 * `earlier`, or to the end if it is new.
 */
export function inPlace(keys: readonly string[], earlier: readonly string[]): readonly string[] {
  const moved = new Set(keys.filter(isIndex));
  if (moved.size === 0) return keys;
  const followers = new Map<string | undefined, string[]>([undefined, ...keys].map((key) => [key, []]));
  let leader: string | undefined;
  for (const name of earlier) {
    if (moved.delete(name)) followers.get(leader)?.push(name);
    else if (followers.has(name)) leader = name;
  }
  const others = keys.filter((key) => !isIndex(key));
  const placed = others.flatMap((key) => [key, ...(followers.get(key) ?? [])]);
  return [...(followers.get(undefined) ?? []), ...placed, ...moved];
}
