import { tableOf, tableStream } from '@spillway/values';
import type { ReadOptions } from 'spillway/connectors';
import { describe, expect, it } from 'vitest';
import { cellFor } from './cell-text.ts';
import { FileSpellings } from './file-spellings.ts';
import { columnsOfNode, type NodeColumn } from './node-columns.ts';
import { isUntouched, readCell } from './read-cell.ts';

interface Setting extends ReadOptions {
  /** The column's values in the rows that did not fail, and its other cells in the sheet. */
  readonly good?: unknown[];
  readonly cells?: string[];
  readonly isUnicode?: boolean;
}

/** 'same', `{ value }`, `{ misfit }` or `{ doubt }`. */
async function read(original: unknown, cell: string, setting: Setting = {}): Promise<unknown> {
  const { good = [], cells = [], isUnicode = true, delimiter = ',', ...options } = setting;
  const nodeRows = tableStream(async function* () {
    yield tableOf(good.map((a) => ({ a })));
  });
  const column = (await columnsOfNode(nodeRows, [{ a: original }])).get('a') as NodeColumn;
  const rows = [cell, ...cells].map((text, line) => ({ line, cells: [text] }));
  const spellings = new FileSpellings({ name: '', options, delimiter, isUnicode, positions: new Map(), rows }, 0);
  const changed = isUntouched(cell, original) ? undefined : readCell(cell, original, { column, spellings, isUnicode });
  return changed?.doubt ? { doubt: changed.doubt.sign } : (changed?.reading ?? 'same');
}

const semicolons = { delimiter: ';' };
const day = new Date('2024-01-02');
const moment = new Date('2024-03-25T10:00:05.123Z');

describe('An exported cell', () => {
  it.each<[unknown, string]>([
    ['Room 5', 'Room 5'],
    ['user12@example.com', 'user12@example.com'],
    [12.5, '12.5'],
    [-7n, '-7'],
    [null, ''],
    ['', '""'],
    ['a ', '"a "'],
    ['00501', "'00501"],
    ['MAR1', "'MAR1"],
    ['wahr', "'wahr"],
    ['=1+1', "'=1+1"],
    [123456789012, "'123456789012"],
    [1.234, "'1.234"],
    [day, '2024-01-02T00:00:00.000Z'],
  ])('of %o is %s', (value, cell) => expect(cellFor(value)).toBe(cell));
});

describe('A cell', () => {
  it.each<[unknown, string, Setting?]>([
    [true, 'TRUE'],
    [false, 'FALSCH'],
    [12.5, '12,5', semicolons],
    [1234.5, '1.234,50', semicolons],
    [1.234, '1,234', semicolons],
    [1234, '1,234'],
    [0.00001, '1E-05'],
    [12n, '12.0'],
    [1e20, '100000000000000000000'],
    ['00501', '00501'],
    ["'a", "'a"],
    ['a\nb', 'a\r\nb'],
    ['a b', 'a\u00a0b'],
    ['é', 'e\u0301'],
    [day, '02.01.2024'],
    [day, '1/2/2024', { cells: ['3/25/2024'] }],
    [day, '2/1/24', { dateFormat: 'd/M/yy' }],
    [moment, '2024-03-25T15:30:05.123+05:30'],
    [{ a: 1n, b: [day] }, '{ "a": 1, "b": ["2024-01-02T00:00:00.000Z"] }'],
    [true, 'TRUE', { good: ['text'] }],
  ])('that spells %o as %j is not an edit', async (original, cell, setting) => {
    expect(await read(original, cell, setting)).toBe('same');
  });

  it.each<[unknown, string, unknown, Setting?]>([
    [5n, '6', 6n],
    [5n, "'12345678901234567891", 12345678901234567891n],
    [-1, '2,5', 2.5, semicolons],
    [-1, '1,234', 1.234, { ...semicolons, cells: ['0,5'] }],
    [-1, '1.234', 1.234],
    [3.14159, "'3.14", 3.14],
    ['00501', "'501", '501'],
    ['00501', '00502', '00502'],
    ['00501', '10001', '10001'],
    ['abc', '12', '12'],
    ['abc', "'=A1", '=A1'],
    ['abc', '', null],
    ['abc', '""', ''],
    ['abc', '"quoted"', '"quoted"'],
    ['abc ', 'abc', 'abc'],
    ['abc ', '"abd"', 'abd'],
    ['a\u00a0b', 'a b', 'a b'],
    ['Zoë', 'Zoe', 'Zoe'],
    [false, 'TRUE', true],
    [day, '25/03/2024', new Date('2024-03-25')],
    [moment, '2024-03-25T10:00:00Z', new Date('2024-03-25T10:00:00Z')],
    [Uint8Array.of(1), '[2,3]', Uint8Array.of(2, 3)],
    [{ a: 1n, b: day }, '{"a":2,"b":"2024-01-02T00:00:00.000Z"}', { a: 2n, b: day }],
    [null, '10001', '10001', { good: ['00501'] }],
    [null, '5', 5n, { good: [1n] }],
    [null, '[1]', new Set([1]), { good: [new Set()] }],
    ['12 kg', '12', 12, { good: [1] }],
    [501, "'00501", '00501', { good: ['10001'] }],
    ['n/a', '2024-01-31', '2024-01-31', { good: ['2023-01-01'] }],
    [null, '5', 5],
    [null, "'5", '5'],
  ])('for %o that reads %j gives %o', async (original, cell, value, setting) => {
    expect(await read(original, cell, setting)).toStrictEqual({ value });
  });

  it.each<[unknown, string, string, Setting?]>([
    [1234567890123456n, '1.23457E+15', 'last digits'],
    [1234567890123456n, '1234567890123450', 'last digits'],
    ['abc', '1,23457E+15', 'last digits', semicolons],
    [0.123456789012, '0.123456789', 'rounded'],
    [1.234, '1234', 'thousands'],
    [12.5, '12. Mai', 'date', semicolons],
    ['00501', '501', 'leading zeros'],
    [null, '777', 'leading zeros', { good: ['00501'] }],
    ['1.10', '1.1', 'taken for a number'],
    ['+4712345678', '4712345678', 'taken for a number'],
    ['1-2', '2-Jan', 'date'],
    ['01/02/2024', '1/2/2024', 'original'],
    ['n/a', '1/31/2024', 'date', { good: ['2023-01-01'] }],
    ['true', 'TRUE', 'original'],
    ['5%', '0.05', 'original'],
    ['(5)', '-5', 'original'],
    ['1e5', '1.00E+05', 'original'],
    ['=1+1', '2', 'formula'],
    ['-abc', '#NAME?', 'error'],
    ['12', '12', 'apostrophe', { good: [1] }],
    [day, '1/2/2024', 'order'],
    [day, '45293', "day's number"],
    [moment, '3/25/2024 10:00', 'time'],
    ['a 醇', 'b ?', 'lost characters'],
    ['Zoë', 'ZoÃ«', 'lost characters'],
    ['Łukasz', 'Lukasz', 'lost characters', { isUnicode: false }],
    [['醇'], '["?"]', 'lost characters'],
  ])('for %o that reads %j is ambiguous', async (original, cell, sign, setting) => {
    expect(await read(original, cell, setting)).toEqual({ doubt: expect.stringContaining(sign) });
  });

  it.each<[unknown, string, string, Setting?]>([
    [1, 'abc', 'not a number'],
    ['n/a', '12 kg', 'not a number', { good: [1] }],
    [1, '1.234', '--decimal', semicolons],
    [1, "'0.12345678901234567890123", 'more digits'],
    [5n, '7.5', 'not an integer'],
    [true, 'yes', 'not a boolean'],
    [day, '2024-02-30', 'not a date'],
    [day, '3/4/2024', '--date-format'],
    [day, '2024-03-04T00:00:00.000001Z', 'finer'],
    [[1], '[1,', 'not JSON'],
    [[1], '5', 'Array'],
    [Uint8Array.of(1), '[256]', 'Uint8Array'],
    [[{ at: day }], '[{"at":"soon"}]', 'no Date at [0].at'],
    ['a ', '"b', 'quotes'],
    ['x'.repeat(40_000), '(too long for a cell: 40000) more', 'long value'],
  ])('fits no type, in case %#', async (original, cell, misfit, setting) => {
    expect(await read(original, cell, setting)).toEqual({ misfit: expect.stringContaining(misfit) });
  });
});
