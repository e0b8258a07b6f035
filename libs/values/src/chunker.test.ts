import { describe, expect, it } from 'vitest';
import { Chunker } from './chunker.ts';
import { Datum, type BlobReader } from './datum.ts';
import { interleave, weave } from './interleave.ts';
import { inBatches } from './row-stream.ts';
import { Rows, rowsOf, rowsThatFit, snapshotOf, valueOf } from './value.ts';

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

describe('wide rows', () => {
  const wide = times(7, text(300));

  it.each([
    ['a result', () => valueOf(wide)],
    ['an input', () => snapshotOf(wide, 'input')],
  ])('in %s are cut into chunks, however few they are', (_name, make) => {
    const rows = rowsOf(make()) as Rows;
    expect(rows.slices.map(({ datum }) => datum.rows)).toEqual([3, 3, 1]);
    expect(rows.load()).toEqual(wide);
  });

  it('are interleaved in parts of about a chunk', () => {
    const branches = [wide, wide].map((rows) => rowsOf(valueOf(rows)) as Rows);
    expect([...interleave(branches)].map((part) => part.count)).toEqual([4, 4, 4, 2]);
    expect(weave(branches).rows).toBe(14);
  });

  it('end a batch early, wherever in it they are', async () => {
    const lengths: number[] = [];
    for await (const batch of inBatches([1, text(5), 2, 3, 4, 5], { rows: 3, bytes: 1000 })) lengths.push(batch.length);
    expect(lengths).toEqual([2, 3, 1]);
  });

  it.each([
    [1_000_000, 5],
    [3_000_000, 2],
    [50_000_000, 1],
  ])('of %i bytes are read one by one, with %i fetched', async (bytes, expected) => {
    let fetched = 0;
    const reader = { fetch: () => fetched++, read: () => ['row'] } as unknown as BlobReader;
    const rows = new Rows();
    for (let n = 0; n < 20; n++) rows.add(Datum.fromBlob({ owner: 'o', name: `${n}`, from: 0, to: bytes }, 1, reader));
    expect((await rows.batches().next()).value).toEqual(['row']);
    expect(fetched).toBe(expected);
  });
});
