import { pipeline, PipelineError, type Ref } from 'spillway';

// The stored fixtures were made with these graphs. Add pipelines for a new fixture, and never change these.

/** What the handlers were called for in this process. */
export const calls: string[] = [];
/** While the fixture is made, the service is down and one step never ends. */
export const world = { isBroken: false };

/** With no stack, which would put the paths of whoever made the fixture into it. */
const outage = () => Object.assign(new PipelineError('The service is down.', { kind: 'network' }), { stack: '' });

export interface Row {
  id: number;
  text: string;
}

/** Enough to be stored in blobs. */
export const manyRows = Array.from({ length: 3000 }, (_, id): Row => ({ id, text: `rów ${id} `.padEnd(250, '.') }));
export const oddValues = [
  new Date(5),
  2n ** 70n,
  new Map([[1, new Set(['a'])]]),
  new Float32Array([0.5]),
  -0,
  '\ud800',
];

export const echo = pipeline('echo', (flow, value: Ref<unknown>) => flow.step('same', value, (given) => given));

export const measure = pipeline('measure', (flow, rows: Ref<Row[]>) =>
  flow.map(
    'length',
    rows,
    ({ id, text }) => {
      calls.push(`length ${id}`);
      if (world.isBroken && id % 1000 === 7) throw outage();
      return id + text.length;
    },
    { onError: 'deadLetter' },
  ),
);

export const gather = pipeline('gather', (flow, from: Ref<number>) => {
  const source = (name: string, by: number) =>
    flow.step(name, from, (first) => {
      calls.push(name);
      if (world.isBroken && name === 'far') throw outage();
      return [first + by, first + by + 1];
    });
  return flow.union('all', [source('near', 0), source('far', 10), source('mid', 20)]);
});

export const slow = pipeline('slow', (flow, n: Ref<number>) => {
  const paid = flow.step('paid', n, (given) => (calls.push('paid'), given + 1));
  return flow.step('stuck', paid, (given) => (world.isBroken ? new Promise<number>(() => {}) : given * 2));
});

export const label = pipeline('label', (flow, rows: Ref<{ id: number }[]>) => {
  const tagged = flow.map('tag', rows, ({ id }) => `nº ${id}`, { as: 'tag' });
  return flow.map(
    'half',
    tagged,
    (row) => {
      calls.push(`half ${row.id}`);
      if (world.isBroken && row.id === 1) throw outage();
      return { ...row, half: row.id / 2 };
    },
    { onError: 'deadLetter', columns: { half: 'decimal(6,1)' } },
  );
});

/** With cells that Spillway would spell otherwise, and enough of them to be stored in blobs. */
export const csvLines = manyRows.map(({ id, text }) => `${id},${id}.50,1e3,TRUE,${text}`);

/** Its columns have types that no value would be given. */
export const typedRows = `
  SELECT range::SMALLINT AS id, 10::DECIMAL(10,2) AS price, 2::FLOAT AS "2023", DATE '2024-03-01' AS day,
    TIMESTAMP '2024-03-01 12:00:00.000001' AS seen, NULL::DOUBLE AS unknown, [0.5, NULL]::FLOAT[] AS list,
    {'a': 1::TINYINT} AS struct, MAP {'k': 1} AS map, 'ab'::BLOB AS bytes
  FROM range(3)`;

export const pipelines = [echo, measure, gather, slow, label];
