import { isDeepStrictEqual } from 'node:util';
import { isRow } from './objects.ts';

/** Deep equality, in which order counts. Node's own ignores the order of keys, Maps and Sets, and is many times slower. */
export function isSameCell(one: unknown, other: unknown): boolean {
  if (Object.is(one, other)) return true;
  if (typeof one !== 'object' || typeof other !== 'object') return false;
  if (other instanceof Date) return one instanceof Date && Object.is(one.getTime(), other.getTime());
  if (Array.isArray(other)) return Array.isArray(one) && one.length === other.length && haveSameItems(one, other);
  if (other instanceof Map) return one instanceof Map && isSameCell([...one], [...other]);
  if (other instanceof Set) return one instanceof Set && isSameCell([...one], [...other]);
  if (!isRow(one) || !isRow(other)) return isDeepStrictEqual(one, other);
  const keys = Object.keys(other);
  let place = 0;
  for (const key in one) if (key !== keys[place++] || !isSameCell(one[key], other[key])) return false;
  return place === keys.length;
}

function haveSameItems(one: readonly unknown[], other: readonly unknown[]): boolean {
  if (typeof other[0] === 'number' && areSameNumbers(one, other)) return true;
  for (let at = 0; at < other.length; at++) if (!isSameCell(one[at], other[at])) return false;
  return true;
}

/** A loop of its own, in which V8 need not box the numbers. */
function areSameNumbers(one: readonly unknown[], other: readonly unknown[]): boolean {
  for (let at = 0; at < other.length; at++) if (!Object.is(one[at], other[at])) return false;
  return true;
}
