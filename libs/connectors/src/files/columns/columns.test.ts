import { expect, it } from 'vitest';
import { parseColumns } from './columns.ts';

it('reads names and types', () => {
  expect(parseColumns('id:integer, dc:title : TEXT')).toEqual({ id: 'integer', 'dc:title': 'text' });
});

it.each([
  ['id', '"id" is not name:type'],
  ['id:int', 'unknown type "int". Use one of text, integer'],
  ['a:text,a:text', 'declared twice'],
])('refuses %s', (text, message) => {
  expect(() => parseColumns(text)).toThrow(message);
});
