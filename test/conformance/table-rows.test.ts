import { join } from 'node:path';
import { pipeline, retry, type Context, type Ref } from 'spillway';
import { readRows } from 'spillway/connectors';
import { expect } from 'vitest';
import { parquetOf } from '../connectors/folder.ts';
import { onBothEngines, type Site } from '../support/harness.ts';
import { fail, fault, gate, hang } from './helpers.ts';

type Row = { id: number; [column: string]: unknown };

const rowsFrom = async (site: Site, query: string) =>
  readRows<Row>(await parquetOf(query, join(site.dir, 'in.parquet')));

const oddCells = () => [
  ...[undefined, null, -0, NaN, 2n ** 70n, '\ud83d', '\ude00', '\ufeffa', [0.5, -0], new Date(5)],
  ...[new Map([[{ a: 1 }, new Set([1])]]), new Float32Array([0.5]), Buffer.from('a'), new Uint8Array([1])],
];

onBothEngines("A table's rows", (it) => {
  for (const chunkSize of [1, 2, 100]) {
    it(`reach each handler as the one before returned them, in chunks of ${chunkSize}`, async ({ site }) => {
      const cells = oddCells();
      const seen: unknown[][] = [];
      const passing = pipeline('p', (flow, rows: Ref<Row[]>) => {
        const added = flow.map('as', rows, ({ id }) => cells[id], { as: 'a', chunkSize });
        const spread = flow.map('spread', added, (row) => ({ b: cells.at(~row.id), ...row }), { chunkSize });
        const sorted = flow.step('step', spread, (all) => all.toReversed());
        return flow.map('see', sorted, (row) => ((seen[row.id] = Object.entries(row)), row));
      });

      const { value } = await site.run(passing, await rowsFrom(site, `SELECT range AS id FROM range(${cells.length})`));

      const wanted = oddCells().map((a, id) => ({ b: oddCells().at(~id), id, a }));
      expect(seen).toStrictEqual(wanted.map(Object.entries));
      expect(value).toStrictEqual(wanted.toReversed());
    });
  }

  it('and their keys are the same in a retry, a takeover and a replay, whatever a handler did to them', async ({
    site,
  }) => {
    const calls: { row: string; key: string }[] = [];
    const hung = gate();
    const spoil = (row: Row, ctx: Context) => {
      const text = JSON.stringify({ ...row, large: (row.large as Buffer).at(0) });
      for (const name of ['bytes', 'list', 'large']) (row[name] as number[]).fill(9);
      (row.day as Date).setTime(0);
      if (row.id !== 1) return row.id;
      calls.push({ row: text, key: ctx.idempotencyKey });
      if (calls.length === 2) return (hung.open(), hang(row, ctx));
      return ctx.revision === 1 ? fail(fault('network')) : row.id;
    };
    const policy = { ...retry.fixed(1, 1), onError: 'deadLetter' } as const;
    const spoiling = pipeline('p', (flow, rows: Ref<Row[]>) => {
      const large = flow.map('large', rows, () => Buffer.alloc(200_000, 1), { as: 'large' });
      return flow.map('spoil', large, spoil, { as: 'same', ...policy });
    });
    const cells = `'ab'::BLOB AS bytes, [1, 2] AS list, DATE '2024-03-01' AS day, -'nan'::DOUBLE AS nan`;
    const first = await site.worker([spoiling]);
    const id = await first.submit('p', await rowsFrom(site, `SELECT range AS id, ${cells} FROM range(3)`));
    await hung.opened;
    await first.close();
    const second = await site.worker([spoiling]);
    await second.result(id);
    const letters = await site.letters();

    const [healed] = await second.deadLetters.replay({ run: id });

    const text = '{"id":1,"bytes":{"0":97,"1":98},"list":[1,2],"day":"2024-03-01T00:00:00.000Z","nan":null,"large":1}';
    expect(calls).toEqual(new Array(4).fill({ row: text, key: calls[0]?.key }));
    const asRead = { bytes: new Uint8Array([97, 98]), list: [1, 2], day: new Date('2024-03-01'), nan: NaN };
    const small = ({ large, ...row }: Row) => ({ ...row, large: (large as Buffer).at(0) });
    expect(letters.map(({ input }) => small(input as Row))).toEqual([{ id: 1, ...asRead, large: 1 }]);
    expect((healed?.value as Row[]).map(small)).toEqual(
      [0, 1, 2].map((n) => ({ id: n, ...asRead, large: 1, same: n })),
    );
  });
});
