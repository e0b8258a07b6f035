import { setImmediate } from 'node:timers/promises';
import { DuckDBDataChunk, LIST, listValue, timestampTZValue, VARCHAR } from '@duckdb/node-api';
import type { DuckDBMaterializedResult, DuckDBPreparedStatement, DuckDBValue } from '@duckdb/node-api';
import duckdb from '@duckdb/node-bindings';
import { appendVectors, chunkRows, duckTypeOf, readValues, sqlTypeOf, toJson } from '@spillway/connectors/duckdb';
import { typeOfShape, vectorOf, type Shape } from '@spillway/values';
import { checkExact } from './exactness.ts';
import type { Layout, Vector } from './layout.ts';
import type { Session } from './sessions.ts';

/** A result, by column. Names may repeat. */
export interface Result {
  readonly names: readonly string[];
  readonly columns: readonly unknown[][];
  readonly count: number;
}

/** Up to here, binding columns as lists is faster than filling a table. */
const mostBoundValues = 3000;
const chunksAtATime = 16;

/** How many values a column would bind. Infinity for those that only a table can take. */
function weightOf(shape: Shape, values: readonly unknown[]): number {
  if (typeof shape !== 'string')
    return shape.kind === 'list' ? values.length + weightOf(shape.item, values.flat()) : Infinity;
  if (shape === 'json' || shape === 'bytes') return Infinity;
  // A bound text ends at its first NUL.
  return shape === 'text' && values.some((value) => (value as string | null)?.includes('\0'))
    ? Infinity
    : values.length;
}

function isSmall({ count, vectors }: Layout): boolean {
  if (count * vectors.length > mostBoundValues) return false;
  return vectors.reduce((total, { shape, values }) => total + weightOf(shape, values), 0) <= mostBoundValues;
}

function boundValue(shape: Shape, value: unknown): DuckDBValue {
  if (value === null) return null;
  if (typeof shape !== 'string') {
    return listValue((value as unknown[]).map((item) => boundValue((shape as { item: Shape }).item, item)));
  }
  if (shape === 'integer' || shape === 'bigint') return BigInt(value as number);
  return shape === 'date' ? timestampTZValue(BigInt(Number(value)) * 1000n) : (value as DuckDBValue);
}

/** Where the rows of a query's tables go: small tables into its parameters, and large ones into temporary tables. */
export class Delivery {
  /** For each table, what follows its SELECT list. It holds types and numbers, and no value. */
  readonly sources: readonly string[];
  private readonly lists: Vector[] = [];
  private readonly tables = new Map<string, Layout>();

  constructor(
    layouts: readonly Layout[],
    private readonly variables: readonly (string | null)[],
  ) {
    this.sources = layouts.map((layout, at) => {
      if (layout.count === 0) return 'LIMIT 0';
      if (!isSmall(layout)) {
        this.tables.set(`rows${at}`, layout);
        return `FROM temp.rows${at}`;
      }
      const columns = layout.vectors.map((vector, column) => {
        const parameter = variables.length + this.lists.push(vector);
        return `unnest($${parameter}::${sqlTypeOf(typeOfShape(vector.shape))}[]) AS c${column}`;
      });
      return `FROM (SELECT ${columns.join(', ')})`;
    });
  }

  async run(session: Session, sql: string, signal: AbortSignal): Promise<Result> {
    if (this.tables.size === 0) return this.query(await session.prepared(sql), signal);
    // The rollback drops the tables. DuckDB plans a statement over new tables afresh, so it is not kept.
    const { connection } = session;
    await connection.run('BEGIN');
    let statement: DuckDBPreparedStatement | undefined;
    try {
      for (const [name, layout] of this.tables) await fill(session, name, layout, signal);
      return await this.query((statement = await connection.prepare(sql)), signal);
    } finally {
      statement?.destroySync();
      await connection.run('ROLLBACK');
    }
  }

  private async query(statement: DuckDBPreparedStatement, signal: AbortSignal): Promise<Result> {
    const { variables, lists } = this;
    variables.forEach((value, at) => statement.bindValue(at + 1, value, VARCHAR));
    lists.forEach(({ shape, values }, at) => {
      const list = listValue(values.map((value) => boundValue(shape, value)));
      statement.bindValue(variables.length + at + 1, list, LIST(duckTypeOf(typeOfShape(shape))));
    });
    const result = await statement.run();
    try {
      return await read(result, signal);
    } finally {
      result.closeSync();
    }
  }
}

async function breathe(chunks: number, signal: AbortSignal): Promise<void> {
  if (chunks % chunksAtATime !== chunksAtATime - 1) return;
  await setImmediate();
  signal.throwIfAborted();
}

async function fill(
  { connection }: Session,
  name: string,
  { count, vectors }: Layout,
  signal: AbortSignal,
): Promise<void> {
  const types = vectors.map(({ shape }) => typeOfShape(shape));
  await connection.run(
    `CREATE TEMP TABLE ${name} (${types.map((type, at) => `c${at} ${sqlTypeOf(type)}`).join(', ')})`,
  );
  const appender = await connection.createAppender(name, 'main', 'temp');
  try {
    const chunk = DuckDBDataChunk.create(types.map(duckTypeOf));
    for (let from = 0; from < count; from += chunkRows) {
      const parts = vectors.map(({ shape, values }) =>
        vectorOf(values.slice(from, from + chunkRows), typeOfShape(shape), toJson),
      );
      appendVectors(appender, chunk, types, parts);
      await breathe(from / chunkRows, signal);
    }
  } finally {
    appender.closeSync();
  }
}

async function read(result: DuckDBMaterializedResult, signal: AbortSignal): Promise<Result> {
  const types = result.columnTypes();
  const columns = types.map((): unknown[] => []);
  for (let at = 0, { chunkCount } = result; at < chunkCount; at++) {
    const chunk = result.getChunk(at);
    types.forEach((type, column) =>
      columns[column]?.push(...readValues(duckdb.data_chunk_get_vector(chunk.chunk, column), type, chunk.rowCount)),
    );
    checkExact(chunk, types);
    // The garbage collector cannot see this memory, and would be slow to free it.
    chunk.reset();
    await breathe(at, signal);
  }
  return { names: result.columnNames(), columns, count: result.rowCount };
}
