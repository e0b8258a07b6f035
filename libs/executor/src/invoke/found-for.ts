import { digest } from '@spillway/values';

/** What a batched lookup found for each key. A key that is an object, such as a Date, is also known by its content. */
export function foundFor(keys: readonly unknown[], found: ReadonlyMap<unknown, unknown>): unknown[] {
  let byContent: Map<string, unknown> | undefined;
  return keys.map((key) => {
    if (typeof key !== 'object' || found.has(key)) return found.get(key);
    byContent ??= new Map([...found].map(([own, match]) => [digest(own), match]));
    return byContent.get(digest(key));
  });
}
