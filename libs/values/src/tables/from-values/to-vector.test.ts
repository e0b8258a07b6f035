import { describe, expect, it } from 'vitest';
import { cellsOf } from '../cells.ts';
import { fitCheck, nameOfType } from './fit.ts';
import { typeOfShape, widenAll } from './infer.ts';
import { vectorOf } from './to-vector.ts';
import type { DataType } from '../types.ts';

const of = (kind: string): DataType => ({ kind }) as DataType;
const decimal = (precision: number, scale: number): DataType => ({ kind: 'decimal', precision, scale });
const list = (item: DataType): DataType => ({ kind: 'list', item });
const micros: DataType = { kind: 'timestamp', unit: 'micros', isInstant: true };
const nanos: DataType = { kind: 'timestamp', unit: 'nanos', isInstant: false };
const point: DataType = { kind: 'struct', fields: ['x', 'y'].map((name) => ({ name, type: of('int8') })) };
const counts: DataType = { kind: 'map', key: of('text'), item: list(of('int32')) };

function stored(values: unknown[], type: DataType, isFine = false): unknown[] {
  return cellsOf(vectorOf(values, type, JSON.stringify), type, isFine);
}

describe('values in a vector', () => {
  it.each<[DataType, unknown[], boolean?]>([
    [of('boolean'), [true, false]],
    [of('int8'), [-128, 127]],
    [of('uint16'), [0, 65_535]],
    [of('uint32'), [4_294_967_295]],
    [of('int64'), [-1, -(2 ** 40), 2 ** 53 - 1, -(2n ** 63n), 2n ** 63n - 1n]],
    [of('uint64'), [2n ** 64n - 1n]],
    [of('float32'), [0.5, NaN, -Infinity, -0]],
    [of('float64'), [0.1, NaN, Infinity]],
    [decimal(4, 2), [-99.99, 10, 0.07]],
    [decimal(18, 3), ['123456789012345.678', -1.5]],
    [decimal(38, 10), ['-1234567890123456789.0123456789', 10n ** 27n, -1e-10, -3]],
    [decimal(38, 30), [1e-30, 0.1]],
    [of('date'), [new Date('1969-12-31'), new Date('2024-03-01')]],
    [micros, [new Date(-1), new Date(8.64e15)]],
    [micros, ['1969-12-31T23:59:59.999999Z', '+012024-01-31T10:00:00.120000Z'], true],
    [nanos, ['2024-01-31T10:00:00.123456789Z'], true],
    [of('time'), ['00:00:00', '24:00:00', '10:00:00.12']],
    [of('timeInNanos'), ['23:59:59.999999999']],
    [of('timeWithZone'), ['10:00:00+00']],
    [of('uuid'), ['00000000-0000-0000-0000-000000000001', 'ffffffff-0000-4000-8000-00000000000a']],
    [of('interval'), [{ months: 1, days: 2, micros: 3000 }]],
    [of('text'), ['', 'é😀\0']],
    [of('json'), [{ a: [1, null] }, 'x']],
    [of('bytes'), [new Uint8Array([0, 255]), new Uint8Array(0)]],
    [list(of('float64')), [[0.1, null], []]],
    [list(point), [[{ x: 1, y: null }, null]]],
    [counts, [new Map([['a', [1, 2]]]), new Map()]],
  ])('fit %j exactly, and come back as they were', (type, values, isFine) => {
    expect(values.map(fitCheck(type)).filter(Boolean)).toEqual([]);
    expect(stored([undefined, ...values, null], type, isFine)).toEqual([null, ...values, null]);
  });

  it.each<[DataType, unknown, unknown]>([
    [of('float32'), 0.1, 0.10000000149011612],
    [list(of('float32')), new Float64Array([0.1]), [0.10000000149011612]],
    [decimal(10, 2), 1.005, 1.01],
    [decimal(10, 2), -0.125, -0.13],
    [decimal(10, 2), '10.50', 10.5],
    [of('date'), '2024-03-01', new Date('2024-03-01')],
    [micros, '2024-03-01T01:00:00+01:00', new Date('2024-03-01')],
    [of('timeWithZone'), '10:00:00.5-05:30', '10:00:00.5-05:30'],
    [of('time'), '10:30', '10:30:00'],
    [point, { x: 1 }, { x: 1, y: null }],
    [counts, { a: [1] }, new Map([['a', [1]]])],
  ])('fit %j only if it is declared: %o', (type, value, result) => {
    expect(fitCheck(type)(value)).toContain('does not fit');
    expect(fitCheck(type, true)(value)).toBeUndefined();
    expect(stored([value], type)).toEqual([result]);
  });

  it.each<[DataType, unknown, string]>([
    [of('int8'), 128, '128 does not fit int8'],
    [of('int32'), 1.5, '1.5 does not fit int32'],
    [of('uint64'), -1n, '-1n does not fit uint64'],
    [list(of('float32')), [1e39], '1e+39 does not fit float32'],
    [decimal(4, 2), 99.995, '99.995 does not fit decimal(4,2)'],
    [decimal(4, 2), NaN, 'NaN does not fit decimal(4,2)'],
    [of('date'), new Date(1), '1970-01-01T00:00:00.001Z does not fit date'],
    [nanos, new Date('2300-01-01'), '2300-01-01T00:00:00.000Z does not fit timestamp'],
    [of('interval'), { months: 0, days: 0, micros: 1 }, '{ months: 0, days: 0, micros: 1 } does not fit interval'],
    [of('text'), 1, '1 does not fit text'],
    [point, { x: 'a' }, "'a' does not fit int8, in the field x"],
  ])('never fit %j: %o', (type, value, reason) => {
    expect(fitCheck(type, true)(value)).toBe(reason);
    expect(() => stored([value], type)).toThrow(RangeError);
  });

  it.each<[unknown[], string]>([
    [[null], 'text'],
    [[1, 2n ** 60n], 'int64'],
    [[1, 0.5], 'float64'],
    [[0.5, 2n ** 60n], 'json'],
    [[new Float32Array(1), []], 'float32[]'],
    [[new Float32Array(1), [0.1]], 'float64[]'],
    [[{ a: null }, { a: new Date(0) }], '{ a: timestamp }'],
    [[{ a: 1 }, { b: 1 }], 'json'],
    [[new Map([[undefined, 1]])], 'json'],
  ])('%o are inferred as %s', (values, name) => {
    expect(nameOfType(typeOfShape(widenAll('null', values)))).toBe(name);
  });
});
