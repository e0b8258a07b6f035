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
