import type { DuckDBDataChunk } from '@duckdb/node-api';
import duckdb from '@duckdb/node-bindings';
import { cellsOf, type DataType } from '@spillway/values';
import { expect, it, onTestFinished } from 'vitest';
import { cellsIn } from './copy-out.ts';
import { openDatabase } from './database.ts';
import { dataTypeOf } from './types.ts';

it.each([
  `CASE WHEN range % 7 > 0 THEN repeat('é', range % 90) || range END`,
  `['a text of some length', 'short', NULL, repeat('long', 900)][(hash(range) % 4)::INT + 1]`,
  `CASE WHEN range % 5 > 0 THEN list_transform(range(range % 4), lambda n: {s: 'a text of some length ' || n, n: n::INT}) END`,
  `[[['x', NULL]], [], [['a text of some length'], NULL]][(hash(range) % 4)::INT + 1]`,
])('copies the cells of %s, whole or in parts, as DuckDB gives them', async (expression) => {
  const { connection, close } = await openDatabase();
  onTestFinished(close);
  const query = `SELECT ${expression} FROM range(2000)`;
  const expected = (await connection.runAndReadAll(query)).getColumnsJS()[0];
  const result = await connection.stream(query);
  const type = dataTypeOf(result.columnType(0)) as DataType;
  const chunk = (await result.fetchChunk()) as DuckDBDataChunk;
  const { copy } = cellsIn(duckdb.data_chunk_get_vector(chunk.chunk, 0), type, 2000);
  const [whole, ...parts] = [copy(0, 2000), copy(0, 1), copy(1, 1), copy(1, 777), copy(777, 2000)];
  chunk.reset();
  expect(cellsOf(whole, type)).toEqual(expected);
  expect(parts.flatMap((part) => cellsOf(part, type))).toEqual(expected);
});
