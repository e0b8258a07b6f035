import { hash } from 'node:crypto';
import type { CacheOptions, Node } from '@spillway/graph';
import type { Task } from '@spillway/history';
import { copy, digest, encodeForNow, isRow, type Getter } from '@spillway/values';

/** A key is the first 128 bits of a SHA-256, unless its content is a number. */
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
  const view = new DataView(keys.buffer, keys.byteOffset, keys.length);
  const scopeBytes = new DataView(Uint8Array.from(Buffer.from(scope, 'hex')).buffer);
  for (let at = 0; at < count; at++) {
    const content = contentAt(at);
    if (typeof content === 'number') writeNumberKey(view, at * keyBytes, scopeBytes, content);
    else {
      // Encoded content starts with a byte that no scope does.
      const isText = typeof content === 'string' && content.isWellFormed();
      const hashed = hash('sha256', isText ? scope + content : encodeForNow([scope, content]), 'binary');
      for (let byte = 0; byte < keyBytes; byte++) keys[at * keyBytes + byte] = hashed.charCodeAt(byte);
    }
  }
  return keys;
}

/** A number fits in a key, beside half of its scope, so it needs no hash. Each step that spreads its bits can be undone. */
function writeNumberKey(keys: DataView, offset: number, scope: DataView, number: number): void {
  keys.setFloat64(offset, number);
  let first = keys.getInt32(offset) ^ scope.getInt32(0);
  let second = keys.getInt32(offset + 4) ^ scope.getInt32(4);
  for (let round = 0; round < 3; round++) {
    second ^= Math.imul(first ^ (first >>> 15), 0x85ebca6b);
    first ^= Math.imul(second ^ (second >>> 16), 0xc2b2ae35);
  }
  keys.setInt32(offset, first);
  keys.setInt32(offset + 4, second);
  keys.setInt32(offset + 8, scope.getInt32(8));
  keys.setInt32(offset + 12, scope.getInt32(12));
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
