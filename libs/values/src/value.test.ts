import { expect, it, vi } from 'vitest';
import { Datum, type BlobReader } from './datum.ts';
import { rowByRow } from './table-values.ts';
import { Rows } from './value.ts';

it('fetches a blob once, however many slices of patches lie on it', () => {
  const fetch = vi.fn();
  const address = { owner: 'batch', name: 'blob', from: 0, to: 100 };
  let rows = new Rows().add(Datum.fromBlob(address, 10, { fetch } as unknown as BlobReader, []));
  for (const as of ['a', 'b', 'c']) {
    const patch = rowByRow(rows, new Array<number>(10).fill(1), { as });
    rows = new Rows();
    for (let at = 9; at >= 0; at--) rows.add(patch, at, at + 1);
  }

  void rows.prefetch();

  expect(fetch).toHaveBeenCalledOnce();
});

it('cuts between the chunks of a table where it can, and anywhere in other rows', () => {
  const cutOf = (chunk: () => Datum) =>
    Array.from(new Rows().add(chunk()).add(chunk()).add(chunk()).cut(10), ({ count }) => count);
  const values = new Array<number>(6).fill(0);

  expect(cutOf(() => Datum.ofTable({ count: 6, columns: [{ name: 'a', values }] }))).toEqual([6, 6, 6]);
  expect(cutOf(() => Datum.of(values))).toEqual([10, 8]);
});
