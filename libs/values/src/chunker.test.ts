import { describe, expect, it } from 'vitest';
import { Chunker } from './chunker.ts';
import { Datum, type BlobReader } from './datum.ts';
import { Rows, rowsThatFit } from './value.ts';

const text = (kilobytes: number): string => 'x'.repeat(kilobytes * 1000);
const times = <T>(count: number, row: T): T[] => new Array<T>(count).fill(row);

function rowsPerChunk(rows: readonly unknown[]): number[] {
  const chunker = new Chunker();
  for (const row of rows) chunker.add(row);
  return chunker
    .cut()
    .take()
    .map((chunk) => chunk.rows);
}

describe('a chunk', () => {
  it('has at most 1,000 rows', () => {
    expect(rowsPerChunk(times(2500, { id: 1 }))).toEqual([1000, 1000, 500]);
  });

  it('has at most a megabyte, unless it is one row', () => {
    expect(rowsPerChunk(times(7, { text: text(300) }))).toEqual([3, 3, 1]);
    expect(rowsPerChunk([1, 2, text(5000), 3])).toEqual([2, 1, 1]);
  });

  it.each([
    ['a Map', (big: string): unknown => new Map([['key', big]])],
    ['a Set', (big: string): unknown => new Set([big])],
    ['an ArrayBuffer', (big: string): unknown => new ArrayBuffer(big.length)],
    ['a field named constructor', (big: string): unknown => ({ constructor: big })],
  ])('counts what is in %s', (_name, rowOf) => {
    expect(rowsPerChunk(times(4, rowOf(text(300))))).toEqual([3, 1]);
  });
});

describe('the size of rows in a blob', () => {
  const stored = Datum.fromBlob({ owner: 'o', name: 'n', from: 500, to: 10_500 }, 100, {} as BlobReader);

  it('is known without reading them', () => {
    expect(stored.size).toBe(10_000);
    expect(new Rows().add(stored, 10, 30).size).toBe(2000);
  });

  it('says how many fit in some bytes: at least one, and no more than there are', () => {
    const slice = { datum: stored, from: 10, to: 30 };
    expect([0, 550, Infinity].map((bytes) => rowsThatFit(slice, bytes))).toEqual([1, 5, 20]);
  });
});
