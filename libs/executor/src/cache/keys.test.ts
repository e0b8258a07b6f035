import type { Node } from '@spillway/graph';
import type { Task } from '@spillway/history';
import { copy, encode } from '@spillway/values';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { keysOf } from './keys.ts';

const node = { key: 'p/call', kind: 'map', options: { cache: { version: 1 } } } as Node;
const keyOf = (content: unknown) => keysOf(node, { params: {} } as Task, undefined, 1, () => content).toString('hex');

it('gives equal content one key, whatever was encoded before', () => {
  const manyShapes = Array.from({ length: 100 }, (_, at) => ({ [`field${at}`]: at }));
  const anything = fc.anything({ withBigInt: true, withDate: true, withMap: true, withSet: true });
  fc.assert(
    fc.property(anything, anything, fc.boolean(), (content, other, isWide) => {
      const whole = copy(isWide ? [manyShapes, content] : content);
      const first = keyOf(whole);
      encode(copy([other, manyShapes]));
      expect(keyOf(copy(whole))).toBe(first);
    }),
  );
});

it('gives numbers keys that differ, and that spread over an index', () => {
  const count = 100_000;
  const keys = keysOf(node, { params: {} } as Task, undefined, count, (at) => at / 2);
  const distinct = (read: (offset: number) => unknown) =>
    new Set(Array.from({ length: count }, (_, at) => read(16 * at))).size;

  expect(distinct((offset) => keys.readBigUInt64LE(offset))).toBe(count);
  // Random keys would take about 95,400 of these 2²⁰ slots.
  expect(distinct((offset) => keys.readUInt32LE(offset) % 2 ** 20)).toBeGreaterThan(95_000);
});
