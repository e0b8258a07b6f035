import { expect, it } from 'vitest';
import { table } from './table.ts';

const headings = ['LETTER', 'PATH', 'CAUSE'];
const rows = [
  ['2a6htkqt4dw2m14-0.1', 'orders/convert/0', 'invalidData: There is no rate for CHF.'],
  ['2a6htkqt4dw2m14-0.2', 'orders/convert/1', undefined],
];

it('cuts the last column to fit', () => {
  expect(table(headings, rows, 70)[1]).toBe('2a6htkqt4dw2m14-0.1  orders/convert/0  invalidData: There is no rate …');
});

it('gives the last column a line of its own where too little of it would show', () => {
  expect(table(headings, rows, 50)).toEqual([
    'LETTER               PATH',
    '2a6htkqt4dw2m14-0.1  orders/convert/0',
    '    invalidData: There is no rate for CHF.',
    '2a6htkqt4dw2m14-0.2  orders/convert/1',
  ]);
});
