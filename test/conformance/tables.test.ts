import { join } from 'node:path';
import { pipeline, type Flow, type Pipeline, type Ref, type Runtime } from 'spillway';
import { readRows, writeRows } from 'spillway/connectors';
import { expect } from 'vitest';
import { onBothEngines, runError, type Site } from '../support/harness.ts';
import { duckdb, schemaOf } from '../support/duckdb.ts';
import { fail, fault } from './helpers.ts';

type Row = { id: number; price: number };
type Build = (flow: Flow, rows: Ref<Row[]>, file: string) => Ref;

const given = ['id INTEGER', 'price DECIMAL(10,2)', '2023 FLOAT'];

async function start(site: Site, count: number, build: Build): Promise<{ runtime: Runtime; id: string }> {
  const file = join(site.dir, 'in.parquet');
  const rows = `SELECT range::INTEGER AS id, 10::DECIMAL(10,2) AS price, 2::FLOAT AS "2023" FROM range(${count})`;
  await duckdb(`COPY (${rows}) TO '${file}'`);
  const runtime = await site.worker([pipeline('p', (flow, rows: Ref<Row[]>) => build(flow, rows, file))]);
  return { runtime, id: await runtime.submit('p', readRows(file)) };
}

async function written(site: Site, runtime: Runtime, id: string): Promise<string> {
  const file = join(site.dir, 'out.parquet');
  await writeRows(file, runtime.rows(id));
  return file;
}

async function schemaAfter(site: Site, count: number, build: Build): Promise<string[]> {
  const { runtime, id } = await start(site, count, build);
  await runtime.result(id);
  return schemaOf(await written(site, runtime, id));
}

const columns = { total: 'decimal(8,1)' } as const;
const declared = [...given, 'total DECIMAL(8,1)'];
const withTotal = (row: Row) => ({ ...row, total: 1 });
const totalling = (flow: Flow, rows: Ref<Row[]>) => flow.map('total', rows, () => 1, { as: 'total', columns });
const dropping: Pipeline<Row[], Row[]> = pipeline('inner', (flow, rows: Ref<Row[]>) =>
  flow.step('none', totalling(flow, rows), (): Row[] => []),
);

const totals: Record<string, Build> = {
  'a map with as': totalling,
  'a map': (flow, rows) => flow.map('a', rows, withTotal, { columns }),
  mapBatches: (flow, rows) => flow.mapBatches('a', rows, (batch) => batch.map(withTotal), { columns }),
  'a flatMap': (flow, rows) => flow.flatMap('a', rows, (row) => [withTotal(row), withTotal(row)], { columns }),
  'a flatMap with as': (flow, rows) => flow.flatMap('a', rows, () => [1, 2], { as: 'total', columns }),
  'a filter': (flow, rows) => flow.filter('a', totalling(flow, rows), ({ id }) => id % 2 === 0),
  'a filter that keeps nothing': (flow, rows) => flow.filter('a', totalling(flow, rows), () => false),
  'a partition': (flow, rows) => flow.partition('a', rows, (part) => part.map(withTotal), { columns, size: 1 }),
  'a step': (flow, rows) => flow.step('a', rows, (all) => all.map(withTotal), { columns }),
  'a source': (flow, rows, file) => flow.source('a', rows, () => readRows(file), { columns }),
  'a join with no matches': (flow, rows) => flow.join('a', rows, () => null, { on: 'id', type: 'left', columns }),
  'a vectorJoin': (flow, rows) =>
    flow.vectorJoin('a', rows, () => [1], { on: 'id', as: 'total', k: 1, type: 'inner', columns }),
  'a map after one that never sets it': (flow, rows) =>
    flow.map(
      'b',
      flow.map('a', rows, (row) => (row.id === 1 ? null : row), { columns }),
      (row) => row && { ...row },
    ),
  'a loop': (flow, rows) =>
    flow.loop('a', rows, (f, state) => ({ next: state, emit: totalling(f, state) }), { times: 2 }).rows,
};

onBothEngines("A table's columns", (it) => {
  for (const [name, build] of Object.entries(totals)) {
    for (const count of [0, 3]) {
      it(`are kept, beside the declared one, by ${name} of ${count} rows`, async ({ site }) => {
        expect(await schemaAfter(site, count, build)).toEqual(declared);
      });
    }
  }

  it("are those of a partition's pipeline that drops every row", async ({ site }) => {
    const build: Build = (flow, rows) => flow.partition('a', rows, dropping, { size: 2 });

    expect(await schemaAfter(site, 3, build)).toEqual(declared);
  });

  it('are the declared ones of a source that yields no rows', async ({ site }) => {
    const build: Build = (flow, rows) => flow.source('a', rows, () => [], { columns });

    expect(await schemaAfter(site, 0, build)).toEqual(['total DECIMAL(8,1)']);
  });

  it('come in the order of their declaration, whichever of them the rows have', async ({ site }) => {
    const build: Build = (flow, rows) =>
      flow.map('a', rows, (row) => ({ ...row, c: 1 }), { columns: { b: 'float[]', c: 'number', id: 'int8' } });

    expect(await schemaAfter(site, 3, build)).toEqual(['id TINYINT', ...given.slice(1), 'b FLOAT[]', 'c DOUBLE']);
  });

  for (const [failing, schema] of [
    [1, declared],
    [3, ['total DECIMAL(8,1)']],
  ] as const) {
    it(`keep their places if the first ${failing} of 3 rows are ignored`, async ({ site }) => {
      const work = (row: Row) => (row.id < failing ? fail(fault('network')) : withTotal(row));
      const build: Build = (flow, rows) => flow.map('a', rows, work, { columns, onError: 'ignore' });

      expect(await schemaAfter(site, 3, build)).toEqual(schema);
    });
  }

  it('take a declared type that a replay has widened', async ({ site }) => {
    const halving =
      (type: 'integer' | 'number'): Build =>
      (flow, rows) =>
        flow.map('a', rows, ({ id }) => id / 2, { as: 'half', columns: { half: type }, onError: 'deadLetter' });
    const { runtime, id } = await start(site, 3, halving('integer'));
    await runtime.result(id);
    await runtime.close();
    const mended = await site.worker([pipeline('p', (flow, rows: Ref<Row[]>) => halving('number')(flow, rows, ''))]);

    await mended.deadLetters.replay({ run: id });

    expect(await duckdb(`SELECT half::TEXT FROM '${await written(site, mended, id)}'`)).toEqual([
      ['0.0'],
      ['0.5'],
      ['1.0'],
    ]);
  });

  for (const kept of [0, 2, 7]) {
    it(`keep their types when the 3 rows of a step's letter are edited into ${kept}`, async ({ site }) => {
      const build: Build = (flow, rows) =>
        flow.step('a', rows, (all) => (all.length === 3 ? fail(fault('logic')) : all));
      const { runtime, id } = await start(site, 3, build);
      await runError(runtime.result(id));
      const input = Array.from({ length: kept }, (_, at) => ({ id: at + 1, price: 10 + at, 2023: 2 }));

      await runtime.deadLetters.replay({ run: id }, { input });

      expect((await runtime.result(id)).value).toEqual(input);
      expect(await schemaOf(await written(site, runtime, id))).toEqual(given);
    });
  }
});

onBothEngines('A handler that names the columns that it reads', (it) => {
  it('gets those, and its dead letter and its output still have the others', async ({ site }) => {
    const { runtime, id } = await start(site, 3, (flow, rows) =>
      flow.map('a', rows, (row) => (row.id === 1 ? fail(fault('invalidData')) : row.id + 1), {
        as: 'next',
        onError: 'deadLetter',
      }),
    );

    expect((await runtime.result(id)).value).toEqual([0, 2].map((id) => ({ id, price: 10, 2023: 2, next: id + 1 })));
    expect(await site.letters()).toMatchObject([{ input: { id: 1, price: 10, 2023: 2 } }]);
  });
});
