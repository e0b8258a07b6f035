// Each stage of a generated pipeline is written twice: as nodes, and as the SQL that gives the same rows.
import fc from 'fast-check';
import { pipeline, type Context, type DeclaredColumns, type Flow, type Ref } from 'spillway';
import { sqlName } from './random-tables.ts';

export type Row = Record<string, unknown> & { id: number };
type Rows = Ref<Row[]>;

/** Every handler first waits for this. */
export type Hook = (ctx: Context) => Promise<void> | undefined;

export interface StageSpec {
  readonly kind: keyof typeof stages;
  /** What becomes of the rows that fail, in a stage that can lose single rows. A replay heals its letters. */
  readonly onError: 'deadLetter' | 'ignore' | undefined;
  readonly declares: boolean;
  readonly size: number | undefined;
  readonly isHedged: boolean;
  /** Picks the column that it changes. */
  readonly pick: number;
}

/** A stage in its pipeline. */
export interface Setting extends StageSpec {
  /** Of its node, and of the column that it adds. */
  readonly name: string;
  readonly changed: string;
}

const failing = 'id::INTEGER % 7 = 3 AND id::INTEGER % 1000 < 60';
const isFailing = (id: number): boolean => id % 7 === 3 && id % 1000 < 60;
const label = `'x' || id`;

/** The handlers and options of one stage. */
export class Parts {
  readonly name: string;
  readonly declared: { columns?: DeclaredColumns };
  readonly options: { onError?: 'deadLetter'; columns?: DeclaredColumns; hedgeAfterMs?: number };
  readonly size: number;

  constructor(
    readonly setting: Setting,
    private readonly hook: Hook,
  ) {
    const { name, declares, isHedged, onError, size = 1000 } = setting;
    [this.name, this.size] = [name, size];
    this.declared = declares ? { columns: { [name]: 'text' } } : {};
    this.options = { ...this.declared, onError: onError as 'deadLetter', hedgeAfterMs: isHedged ? 100 : undefined };
  }

  /** Throws for a row that fails. */
  label(id: number, ctx: Context): string {
    const { onError } = this.setting;
    if (isFailing(id) && (onError === 'ignore' || (onError && ctx.revision === 1))) throw new Error('It is broken.');
    return `x${id}`;
  }

  labelled(row: Row, ctx: Context): Row {
    return { ...row, [this.name]: this.label(row.id, ctx) };
  }

  handler<I, O>(work: (value: I, ctx: Context) => O): (value: I, ctx: Context) => O | Promise<O> {
    return (value, ctx) => this.hook(ctx)?.then(() => work(value, ctx)) ?? work(value, ctx);
  }

  /** A map that gives whole rows. The null rows of its ignored failures are then dropped. */
  rowMap(flow: Flow, rows: Rows, work: (row: Row, ctx: Context) => Row): Rows {
    const checked = (row: Row, ctx: Context): Row => (this.label(row.id, ctx), work(row, ctx));
    const all = flow.map(this.name, rows, this.handler(checked), { ...this.options, chunkSize: this.setting.size });
    if (this.setting.onError !== 'ignore') return all;
    return flow.partition(`${this.name}-present`, all, (part) => part.filter(Boolean), { size: 0 });
  }

  cellMap(flow: Flow, rows: Rows, name = this.name): Rows {
    const handler = this.handler(({ id }: Row, ctx) => this.label(id, ctx));
    return flow.map(name, rows, handler, { ...this.options, as: this.name, chunkSize: this.setting.size }) as Rows;
  }
}

interface Stage {
  build(flow: Flow, rows: Rows, parts: Parts): Rows;
  /** The rest of a query that starts `FROM rows`. */
  sql(setting: Setting): string;
}

const cellSql = ({ name, onError }: Setting): string =>
  `SELECT *, ${onError === 'ignore' ? `if(${failing}, NULL, ${label})` : label} AS ${name}`;
const rowSql = (selected: string, { onError }: Setting): string =>
  `SELECT ${selected} WHERE NOT (${onError === 'ignore' && failing})`;
const labelSql = (setting: Setting): string => rowSql(`*, ${label} AS ${setting.name}`, setting);
const nulledSql = (setting: Setting): string => {
  const column = sqlName(setting.changed);
  const replaced = `CASE WHEN id::INTEGER % 50 <> 1 THEN ${column} END AS ${column}`;
  return rowSql(`* REPLACE (${replaced}), ${label} AS ${setting.name}`, setting);
};
const filteredSql = ({ name }: Setting): string => `SELECT *, ${label} AS ${name} WHERE id::INTEGER % 3 <> 1`;

const repeatedSql = (setting: Setting): string =>
  `, range(2) ${rowSql(`rows.*, ${label} AS ${setting.name}`, setting)} AND range < 2 - id::INTEGER % 3`;

const repeated = <T>(id: number, item: T): T[] => new Array<T>(2 - (id % 3)).fill(item);
const isKept = ({ id }: Row): boolean => id % 3 !== 1;
const backwards = (rows: Row[]): Row[] => rows.sort((a, b) => b.id - a.id);
const labelAll = (name: string, rows: Row[]): Row[] => rows.map((row) => ({ ...row, [name]: `x${row.id}` }));
const inner = (parts: Parts) => pipeline(`${parts.name}-inner`, (flow, rows: Rows) => parts.cellMap(flow, rows));

export const stages = {
  'map with as': { build: (flow, rows, parts) => parts.cellMap(flow, rows), sql: cellSql },
  'map with on': {
    build: (flow, rows, parts) =>
      flow.map(
        parts.name,
        rows,
        parts.handler((id: number, ctx) => parts.label(id, ctx)),
        { ...parts.options, on: 'id', as: parts.name },
      ) as Rows,
    sql: cellSql,
  },
  'map with by': {
    build(flow, rows, parts) {
      const inputs = { row: rows, other: flow.step(`${parts.name}-other`, {}, () => 1) };
      const handler = parts.handler(({ row }: { row: Row }, ctx) => parts.label(row.id, ctx));
      return flow.map(parts.name, inputs, handler, { ...parts.options, by: 'row', as: parts.name }) as Rows;
    },
    sql: cellSql,
  },
  'map that spreads': {
    build: (flow, rows, parts) => parts.rowMap(flow, rows, (row, ctx) => parts.labelled(row, ctx)),
    sql: labelSql,
  },
  'map that adds to some rows': {
    build: (flow, rows, parts) => parts.rowMap(flow, rows, (row, ctx) => (row.id % 2 ? row : parts.labelled(row, ctx))),
    sql: (setting) => rowSql(`*, if(id::INTEGER % 2 = 1, NULL, ${label}) AS ${setting.name}`, setting),
  },
  'map that removes from some rows': {
    build: (flow, rows, parts) =>
      parts.rowMap(flow, rows, (row, ctx) => {
        if (row.id % 50 === 1) Reflect.deleteProperty(row, parts.setting.changed);
        return parts.labelled(row, ctx);
      }),
    sql: nulledSql,
  },
  'map that changes a column': {
    build: (flow, rows, parts) =>
      parts.rowMap(flow, rows, (row, ctx) =>
        parts.labelled(row.id % 50 === 1 ? { ...row, [parts.setting.changed]: null } : row, ctx),
      ),
    sql: nulledSql,
  },
  mapBatches: {
    build(flow, rows, parts) {
      const handler = parts.handler((batch: Row[], ctx) => batch.map(({ id }) => parts.label(id, ctx)));
      return flow.mapBatches(parts.name, rows, handler, { ...parts.options, as: parts.name, bisect: true }) as Rows;
    },
    sql: cellSql,
  },
  'mapBatches that spreads': {
    build(flow, rows, { name, size, declared }) {
      return flow.mapBatches(name, rows, (batch) => labelAll(name, batch), { ...declared, batchSize: size });
    },
    sql: ({ name }) => `SELECT *, ${label} AS ${name}`,
  },
  filter: {
    build(flow, rows, parts) {
      const { onError, hedgeAfterMs } = parts.options;
      const keep = parts.handler((row: Row, ctx) => parts.label(row.id, ctx) && isKept(row));
      return flow.filter(parts.name, rows, keep, { onError, hedgeAfterMs, chunkSize: parts.setting.size });
    },
    sql: (setting) => `${rowSql('*', setting)} AND id::INTEGER % 3 <> 1`,
  },
  'filter that keeps nearly all': {
    build: (flow, rows, parts) =>
      flow.filter(
        parts.name,
        rows,
        parts.handler((id: number) => id % 500 !== 2),
        { on: 'id' },
      ),
    sql: () => 'WHERE id::INTEGER % 500 <> 2',
  },
  'flatMap with as': {
    build(flow, rows, parts) {
      const labels = parts.handler(({ id }: Row, ctx) => repeated(id, parts.label(id, ctx)));
      return flow.flatMap(parts.name, rows, labels, { ...parts.options, as: parts.name }) as Rows;
    },
    sql: repeatedSql,
  },
  'flatMap that spreads': {
    build(flow, rows, parts) {
      const copies = parts.handler((row: Row, ctx) => repeated(row.id, parts.labelled(row, ctx)));
      return flow.flatMap(parts.name, rows, copies, { ...parts.options, chunkSize: parts.setting.size });
    },
    sql: repeatedSql,
  },
  'left join': {
    build: (flow, rows, parts) =>
      flow.join(
        parts.name,
        rows,
        parts.handler((id: number, ctx) => parts.label(id, ctx)),
        { ...parts.options, on: 'id', as: parts.name, type: 'left' },
      ) as Rows,
    sql: cellSql,
  },
  'inner join that repeats': {
    build(flow, rows, { name, declared }) {
      const matchesOf = (id: number) => repeated(id, { [name]: `x${id}` });
      const getMany = (ids: number[]) => new Map(ids.map((id) => [id, matchesOf(id)]));
      return flow.join(name, rows, { getMany }, { ...declared, on: 'id', type: 'inner', many: true }) as Rows;
    },
    sql: ({ name }) => `, range(2) SELECT rows.*, ${label} AS ${name} WHERE range < 2 - id::INTEGER % 3`,
  },
  'partition that filters': {
    build(flow, rows, parts) {
      const handler = parts.handler((part: Row[]) => labelAll(parts.name, part.filter(isKept)));
      return flow.partition(parts.name, rows, handler, { ...parts.declared, size: parts.size });
    },
    sql: filteredSql,
  },
  'partition that sorts': {
    build: (flow, rows, parts) => flow.partition(parts.name, rows, parts.handler(backwards), { size: parts.size }),
    sql: () => '',
  },
  'partition with a pipeline': {
    build: (flow, rows, parts) => flow.partition(parts.name, rows, inner(parts), { size: 10 * parts.size }),
    sql: cellSql,
  },
  step: {
    build(flow, rows, parts) {
      const handler = parts.handler((all: Row[]) => labelAll(parts.name, backwards(all.filter(isKept))));
      return flow.step(parts.name, rows, handler, parts.declared);
    },
    sql: filteredSql,
  },
  union: {
    build: (flow, rows, parts) =>
      flow.union(`${parts.name}-both`, [parts.cellMap(flow, rows), rows], {
        order: parts.setting.pick % 2 ? 'concat' : 'interleave',
      }),
    sql: (setting) => `${cellSql(setting)} UNION ALL BY NAME FROM rows`,
  },
  call: { build: (flow, rows, parts) => flow.call(parts.name, inner(parts), rows), sql: cellSql },
  // More rounds than a chunk may have patches.
  'loop that hands on': {
    build: (flow, rows, parts) =>
      flow.loop(parts.name, rows, (f, state) => ({ next: parts.cellMap(f, state) }), { times: 10 }).state,
    sql: cellSql,
  },
  'loop that emits': {
    build: (flow, rows, parts) =>
      flow.loop(parts.name, rows, (f, state) => ({ next: state, emit: parts.cellMap(f, state) }), { times: 2 }).rows,
    sql: (setting) => `${cellSql(setting)} UNION ALL FROM rows ${cellSql(setting)}`,
  },
} satisfies Record<string, Stage>;

export const stageSpecs: fc.Arbitrary<StageSpec> = fc.record({
  kind: fc.constantFrom(...(Object.keys(stages) as StageSpec['kind'][])),
  onError: fc.constantFrom(undefined, 'deadLetter', 'deadLetter', 'ignore'),
  declares: fc.boolean(),
  size: fc.constantFrom(undefined, 30, 700),
  isHedged: fc.constantFrom(false, false, false, true),
  pick: fc.nat(6),
});
