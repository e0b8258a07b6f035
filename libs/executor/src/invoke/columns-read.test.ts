import { runInThisContext } from 'node:vm';
import { expect, test } from 'vitest';
import { columnsRead } from './columns-read.ts';

const readBy = (source) => {
  const columns = columnsRead(runInThisContext(`(${source})`));
  return columns && [...columns];
};

test.each([
  ['({ a, b }) => a + b', ['a', 'b']],
  ['async ({\n  a: first,\n  b,\n}, ctx) => first + b', ['a', 'b']],
  ['function label({a}) { return a }', ['a']],
  ['row => row.a.trim() + row?.b', ['a', 'b']],
  ['async (row, ctx) => ({ rows: await fetch(`/${row.a}`), $row: row\n  .b })', ['a', 'b']],
  ['(row) => 1', []],
])('%s reads only %j', (source, columns) => expect(readBy(source)).toEqual(columns));

test.each([
  '({ a, ...rest }) => rest',
  '({ a = 1, ["b"]: b }) => b',
  '({ 1e3: a }) => a',
  '({ "a b": a }) => a',
  '(row) => ({ ...row, b: row.a })',
  '(row) => send(row)',
  '(row) => row[key]',
  '(row) => "a" in row',
  '(row) => row.hasOwnProperty("a")',
  '(row) => (row.valueOf)()',
  '(row) => row.valueOf?.()',
  '(row) => row.valueOf``',
  '(row) => row.größe',
  '(row) => row.a\\u0062',
  '(row) => \\u0072ow',
  '(row) => eval("r" + "ow")',
  '(row, ctx, same = row) => same',
  '(...all) => all[0]',
  'function ({ a }) { return arguments[0] }',
  '((row) => row).bind(null)',
  'new Proxy((row) => row.a, {})',
  '{ label(row) { return row } }.label',
])('%s may read any column', (source) => expect(readBy(source)).toBeUndefined());
