import { hash } from 'node:crypto';
import type { CacheOptions, Node } from '@spillway/graph';
import type { Task } from '@spillway/history';
import { copy, digest, encodeForNow, isRow, type Getter } from '@spillway/values';

/** A key is the first 128 bits of a SHA-256. */
export const keyBytes = 16;

const versions = new WeakMap<CacheOptions, string>();

/** A digest of the version. */
export function versionOf(options: CacheOptions): string {
  if (!versions.has(options)) versions.set(options, digest(sorted(copy(options.version))));
  return versions.get(options) as string;
}

/** The keys of a task's calls, laid end to end. `contentAt` gives what differs between the calls, and `others` is what each gets whole. */
export function keysOf(node: Node, task: Task, others: unknown, count: number, contentAt: Getter): Buffer {
  const version = versionOf(node.options.cache as CacheOptions);
  const scope = digest([node.key, node.kind, version, sorted(task.params), task.rows?.k, others]);
  const keys = Buffer.allocUnsafe(count * keyBytes);
  for (let at = 0; at < count; at++)
    keys.write(hash('sha256', encodeForNow([scope, contentAt(at)]), 'binary'), at * keyBytes, keyBytes, 'binary');
  return keys;
}

/** The same data, with the keys of every object in one order. */
function sorted(data: unknown): unknown {
  if (Array.isArray(data)) return data.map(sorted);
  if (data instanceof Map) return new Map(sorted([...data]) as [unknown, unknown][]);
  if (data instanceof Set) return new Set([...data].map(sorted));
  if (!isRow(data)) return data;
  const names = Object.keys(data).sort();
  return Object.fromEntries(names.map((name) => [name, sorted(data[name])]));
}
