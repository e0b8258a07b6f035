import { pipeline, type DeclaredColumns, type Flow, type Ref } from 'spillway';
import { expect, it } from 'vitest';
import { onBothEngines } from '../support/harness.ts';
import { lost } from './helpers.ts';

type Row = { id: number };
type Build = (flow: Flow, rows: Ref<Row[]>, options: { columns: DeclaredColumns }) => Ref;

const half = (id: number): number => id / 2;
const withHalf = (row: Row) => ({ ...row, half: half(row.id) });

/** Each gives its rows the column `half`. */
const nodes: Record<string, Build> = {
  'a map with as': (flow, rows, options) => flow.map('a', rows, half, { ...options, on: 'id', as: 'half' }),
  'a map': (flow, rows, options) => flow.map('a', rows, withHalf, options),
  mapBatches: (flow, rows, options) => flow.mapBatches('a', rows, (batch) => batch.map(withHalf), options),
  'a partition': (flow, rows, options) =>
    flow.partition('a', rows, (part) => part.map(withHalf), { ...options, size: 1 }),
  'a step': (flow, rows, options) => flow.step('a', rows, (all) => all.map(withHalf), options),
  'a source': (flow, rows, options) => flow.source('a', rows, (all) => all.map(withHalf), options),
  'a join': (flow, rows, options) =>
    flow.join('a', rows, (id) => ({ half: half(id) }), { ...options, on: 'id', type: 'left', ignoreFailures: false }),
  'a vectorJoin': (flow, rows, options) =>
    flow.vectorJoin('a', rows, (id) => [half(id)], {
      ...options,
      on: 'id',
      as: 'half',
      k: 1,
      type: 'inner',
      ignoreFailures: false,
    }),
};

const declaring = (build: Build | undefined, columns: DeclaredColumns) =>
  pipeline('p', (flow, rows: Ref<Row[]>) => (build as Build)(flow, rows, { columns }));

onBothEngines('Declared columns', (it) => {
  for (const [name, build] of Object.entries(nodes)) {
    it(`fail a result of ${name} that does not fit`, async ({ site }) => {
      const { failure } = await site.fail(declaring(build, { half: 'int32' }), [{ id: 2 }, { id: 3 }]);

      expect(failure).toMatchObject({
        kind: 'invalidData',
        code: 'COLUMN_MISMATCH',
        message: "In the column 'half', 1.5 does not fit int32. Give a value that fits, or change its type in columns.",
      });
    });
  }

  it('cost only the row that does not fit, under its policy', async ({ site }) => {
    const p = pipeline('p', (flow, rows: Ref<Row[]>) =>
      flow.map('a', rows, withHalf, { columns: { half: 'integer' }, onError: 'deadLetter' }),
    );

    const result = await site.run(p, [{ id: 2 }, { id: 3 }]);

    expect(result.value).toEqual([{ id: 2, half: 1 }]);
    expect(lost(result)).toEqual(['p/a deadLetter 1']);
  });

  for (const name of ['a map with as', 'a join']) {
    it(`are checked also where ${name} only hands them on`, async ({ site }) => {
      const { failure } = await site.fail(declaring(nodes[name], { id: 'int8' }), [{ id: 300 }]);

      expect(failure).toMatchObject({ kind: 'invalidData', code: 'COLUMN_MISMATCH' });
    });
  }

  for (const [kind, message] of [
    ['map', 'A row is 1, which has no columns.'],
    ['step', 'The result is 1, which has no rows.'],
  ] as const) {
    it(`fail the result of a ${kind} that is a bare number`, async ({ site }) => {
      const build: Build = (flow, rows, options) =>
        kind === 'map' ? flow.map('a', rows, () => 1, options) : flow.step('a', rows, () => 1, options);

      expect((await site.fail(declaring(build, { half: 'number' }), [{ id: 1 }])).message).toContain(message);
    });
  }
});

it.each([
  [{ half: 'double' }, "p/a: the column 'half' has the type 'double', which is not known. Choose from: text,"],
  [['half'], "p/a: columns is [ 'half' ]. Set it to an object of names and types"],
])('refuses the columns %j when the pipeline is defined', (columns, message) => {
  expect(() => declaring(nodes['a map'], columns as unknown as DeclaredColumns)).toThrow(message);
});

it('refuses columns on a partition that runs a pipeline', () => {
  const inner = pipeline('inner', (_, rows: Ref<Row[]>) => rows);

  expect(() =>
    declaring((flow, rows, options) => flow.partition('a', rows, inner, { ...options, size: 1 }), { id: 'integer' }),
  ).toThrow('p/a: columns is for a handler, and this partition runs a pipeline.');
});
