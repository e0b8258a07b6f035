import { expect, it } from 'vitest';
import { encode } from './codec.ts';
import { Datum, type BlobReader } from './datum.ts';
import { interleave } from './interleave.ts';
import { noRowsFrom, rowByRow, tablesOf } from './table-values.ts';
import { Fields, Rows } from './value.ts';
import { fromWire, toWire, type SharedParts } from './wire.ts';

const noBlobs = {} as BlobReader;
const ids = Array.from({ length: 100 }, (_, id) => id);
const table = Datum.ofTable({ count: 100, columns: [{ name: 'id', values: ids }] });
const whole = new Rows().add(table);

const adding = (as: string, base: Rows): Rows => new Rows().add(rowByRow(base, ids.slice(0, base.count), { as }));
const shuffled = (rows: Rows): Rows => Rows.concat(interleave([rows.slice(0, 50), rows.slice(50, 100)]));

it('sends each chunk once, however many slices of patches lie on it', () => {
  const rows = ['a', 'b', 'c'].reduce((base, name) => shuffled(adding(name, base)), whole);

  const wire = toWire(rows);

  expect(wire).toMatchObject({ datums: { length: 4 } });
  expect(encode(wire).length).toBeLessThan(3000);
  expect(fromWire(wire, noBlobs).load()).toEqual(rows.load());
});

it('sends only the rows that are needed, of a patch and of its base', () => {
  const value = new Fields(new Map([['rows', adding('a', whole).slice(40, 42)]]));

  const wire = toWire(value);

  expect(wire).toMatchObject({ datums: [{ rows: 2 }, { rows: 2 }] });
  expect(fromWire(wire, noBlobs).load()).toEqual({ rows: [40, 41].map((id) => ({ id, a: id })) });
});

it("gives back a result as a patch on the sender's own chunk", () => {
  const [here, there]: [SharedParts, SharedParts] = [[], []];
  const input = fromWire(toWire(whole.slice(40, 43), here), noBlobs, there) as Rows;

  const wire = toWire(adding('a', input.slice(1, 3)), there);
  const result = fromWire(wire, noBlobs, here) as Rows;

  expect(wire).toMatchObject({ datums: { length: 1 } });
  expect(result.slices[0]?.datum.base?.map(({ datum, from, to }) => [datum === table, from, to])).toEqual([
    [true, 41, 43],
  ]);
});

it('keeps the columns of a table with no rows', async () => {
  const sent = fromWire(toWire(noRowsFrom(whole, { as: 'a' })), noBlobs);

  expect((await tablesOf(sent).next()).value).toMatchObject({ count: 0, columns: [{ name: 'id' }, { name: 'a' }] });
});
