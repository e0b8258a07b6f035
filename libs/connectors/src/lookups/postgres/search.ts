import { quoted } from '../../files/problems.ts';
import type { LookupContext } from '../lookup.ts';
import { columnOf, quoteName, quoteTable, Table, type TableShape } from './catalog.ts';
import { Database, type Answer, type Query } from './database.ts';
import { badValue, Refusal } from './failure.ts';
import { checkOptions, oneOf, optional, readRules, rule, tableRules } from './options.ts';
import type { PostgresConnector, PostgresReadOptions, PostgresTableOptions } from './options.ts';
import { rowReader } from './read-rows.ts';
import { numbersOf } from './write-values.ts';

export interface PostgresSearchOptions extends PostgresTableOptions, PostgresReadOptions {
  /** The column of the type `vector` or `halfvec`. */
  readonly column: string;
  /** Default: `'cosine'`. An index is used only if it was made for this metric. */
  readonly metric?: 'cosine' | 'l2' | 'innerProduct';
  /** The columns of a match. Default: all but the vector. */
  readonly columns?: readonly string[];
  /** The field for a match's distance, which for `'innerProduct'` is the negated product. Default: `'distance'`. */
  readonly distanceAs?: string;
}

export interface PostgresSearch<Match> extends PostgresConnector {
  /** The `k` nearest rows, the nearest first. */
  (vector: ArrayLike<number>, k: number, ctx?: LookupContext): Promise<Match[]>;
}

const operators = { cosine: '<=>', l2: '<->', innerProduct: '<#>' };

/** An HNSW index gives no more rows than `hnsw.ef_search`. These are its default and its limit. */
const candidates = { usual: 40, most: 1000 };

/**
 * A handler for `flow.vectorJoin` that searches a table or a view with pgvector. It gives fewer than `k` rows only if there
 * are no more. Rejects with a PipelineError.
 */
export function postgresSearch<Match = Record<string, unknown> & { distance: number }>(
  options: PostgresSearchOptions,
): PostgresSearch<Match> {
  checkOptions('postgresSearch', options, {
    ...tableRules,
    ...readRules,
    column: rule.text,
    metric: optional(oneOf(...Object.keys(operators))),
    columns: optional(rule.names),
    distanceAs: optional(rule.text),
  });
  const { metric = 'cosine' } = options;
  const table = new Table(quoteTable(options.table, options.schema));
  const database = new Database(options, table.sql);

  const search = (vector: ArrayLike<number>, k: number, ctx?: LookupContext): Promise<Match[]> =>
    database.run(ctx?.signal, (query) =>
      table.use(query, async (shape) => {
        const text = selection(table, shape, operators[metric], options);
        const numbers = Array.from(numbersOf('the vector', vector));
        if (metric === 'cosine' && numbers.every((number) => number === 0))
          throw badValue('the vector is all zeros, and so has no cosine distance to any other. Leave its row out.');
        if (!Number.isSafeInteger(k) || k < 1)
          throw new Refusal('definition', 'INVALID_K', 'k must be a whole number from 1.');
        const { fields, rows } = await nearest(query, k, () => query(text, [JSON.stringify(numbers), String(k)]));
        const toObjects = await rowReader(query, table.types, fields, options);
        // A stored vector of zeros has no cosine distance, and comes last.
        return toObjects(rows.filter((row) => row.at(-1) !== 'NaN')) as Match[];
      }),
    );
  return Object.assign(search, { close: () => database.close() });
}

function selection(table: Table, shape: TableShape, operator: string, options: PostgresSearchOptions): string {
  const { name, sql, type } = columnOf(shape, 'column', options.column);
  if (type.name !== 'vector' && type.name !== 'halfvec')
    throw new Refusal(
      'definition',
      '42804',
      `the column ${quoted(name)} is of the type ${type.sql}. Name one of pgvector's type vector or halfvec.`,
    );
  const { columns = [...shape.columns.keys()].filter((other) => other !== name), distanceAs = 'distance' } = options;
  if (columns.includes(distanceAs))
    throw new Refusal(
      'definition',
      '42701',
      `it has a column ${quoted(distanceAs)}. Set distanceAs to another name for the distance.`,
    );
  const distance = `t.${sql} OPERATOR(${type.schema}.${operator}) $1::${type.sql}`;
  const list = [
    ...columns.map((each) => `t.${columnOf(shape, 'columns', each).sql}`),
    `${distance} AS ${quoteName(distanceAs)}`,
  ];
  return `SELECT ${list.join()} FROM ${table.sql} AS t WHERE t.${sql} IS NOT NULL ORDER BY ${distance} LIMIT $2`;
}

/** An index stops at its candidates, some of which may be deleted or outside a view. If too few are left, every row is compared. */
async function nearest(query: Query, k: number, select: () => Promise<Answer>): Promise<Answer> {
  async function selectAfter(setting: string): Promise<Answer> {
    await query(`BEGIN; ${setting}`);
    const answer = await select();
    await query('COMMIT');
    return answer;
  }
  const wanted = Math.min(2 * k, candidates.most);
  const widen = `SELECT set_config('hnsw.ef_search', greatest(${wanted}, nullif(current_setting('hnsw.ef_search', true), '')::int)::text, true)`;
  const answer = await (wanted > candidates.usual ? selectAfter(widen) : select());
  return answer.rows.length === k ? answer : selectAfter('SET LOCAL enable_indexscan = off');
}
