import { rowStream, type RowStream } from '@spillway/values';
import type { LookupContext } from '../lookup.ts';
import { Types } from './catalog.ts';
import { Database, type Answer, type Query } from './database.ts';
import { Refusal } from './failure.ts';
import { checkOptions, optional, readRules, rule, serverRules } from './options.ts';
import type { PostgresOptions, PostgresReadOptions } from './options.ts';
import { rowReader } from './read-rows.ts';
import { cellOf } from './write-values.ts';

export interface PostgresSourceOptions<Input = unknown> extends PostgresOptions, PostgresReadOptions {
  /** One query that writes nothing. With `ORDER BY`, the rows that a retry reads again are not paid for again. */
  readonly query: string;
  /** For `$1`, `$2` and so on: a list, or a function that makes one from the node's input. */
  readonly values?: readonly unknown[] | ((input: Input) => readonly unknown[]);
}

export type PostgresSource<Row, Input = unknown> = (input: Input, ctx?: LookupContext) => RowStream<Row>;

const fetched = { firstRows: 32, mostRows: 2000, bytes: 2 ** 21 };

/**
 * A handler for `flow.source` that streams a query's rows from one snapshot, on a connection that lasts as long as the stream.
 * The stream rejects with a PipelineError.
 */
export function postgresSource<Row = Record<string, unknown>, Input = unknown>(
  options: PostgresSourceOptions<Input>,
): PostgresSource<Row, Input> {
  checkOptions('postgresSource', options, {
    ...serverRules,
    ...readRules,
    query: rule.text,
    values: optional([
      (value) => Array.isArray(value) || typeof value === 'function',
      'a list, or a function that gives one',
    ]),
  });
  // A query that sorts a large table is silent until it has its first row.
  const { url, timeoutMs = 3_600_000, values = [] } = options;
  // A stream that waited for a connection might wait for one whose reader waits for it.
  const database = new Database({ url, timeoutMs, maxConnections: Infinity });

  async function* read(given: readonly unknown[], signal: AbortSignal | undefined): AsyncIterable<Row[]> {
    let session;
    try {
      session = await database.open(signal);
      yield* batchesOf(session.query, options, given) as AsyncIterable<Row[]>;
      session.release();
    } catch (error) {
      throw database.failure(error, signal);
    } finally {
      session?.drop();
    }
  }

  return (input, ctx) => {
    const given = typeof values === 'function' ? values(input) : values;
    return rowStream(() => read(given, ctx?.signal));
  };
}

async function* batchesOf(
  query: Query,
  options: PostgresReadOptions & { readonly query: string },
  values: readonly unknown[],
): AsyncIterable<unknown[]> {
  if (!Array.isArray(values))
    throw new Refusal('definition', 'WRONG_TYPE', 'values did not give a list. Return an array.');
  const cells = values.map((value, at) => cellOf(`the value for $${at + 1}`, value));
  // A cursor is otherwise planned as if only its first rows were wanted.
  await query('BEGIN READ ONLY; SET LOCAL cursor_tuple_fraction = 1');
  await query(`DECLARE source NO SCROLL CURSOR FOR ${options.query}`, cells);
  const fetch = (count: number): Promise<Answer> => query(`FETCH ${count} FROM source`, []);
  let count = fetched.firstRows;
  let answer = await fetch(count);
  const toObjects = await rowReader(query, new Types(), answer.fields, options);
  while (answer.rows.length === count) {
    count = nextCount(answer);
    // The server makes the next rows while these are handled.
    const next = fetch(count);
    next.catch(() => {});
    yield toObjects(answer.rows);
    answer = await next;
  }
  await query('COMMIT');
  if (answer.rows.length > 0) yield toObjects(answer.rows);
}

function nextCount({ rows }: Answer): number {
  let bytes = 1;
  for (const row of rows) for (const cell of row) bytes += cell?.length ?? 0;
  return Math.min(Math.ceil((rows.length * fetched.bytes) / bytes), fetched.mostRows);
}
