import { inspect } from 'node:util';
import { expect, it } from 'vitest';
import { forQuickSpread } from './quick-spreads.ts';

it('leaves every row as it was, to all that a handler can do with it', () => {
  const rows = Array.from({ length: 200 }, (_, at) => forQuickSpread({ id: 1 }, at));

  expect(new Set(rows.map((row) => inspect(row, { showHidden: true })))).toEqual(new Set(['{ id: 1 }']));
  expect(new Set(rows.flatMap((row) => Reflect.ownKeys(row)))).toEqual(new Set(['id']));
  expect(rows.every((row) => Object.getPrototypeOf(row) === Object.prototype)).toBe(true);
  expect(structuredClone(rows)).toStrictEqual(new Array(200).fill({ id: 1 }));
});
