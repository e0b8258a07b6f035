import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { nameOfType, tablesIn, type Table } from '@spillway/values';
import { readRows, type Paths, type ReadOptions } from 'spillway/connectors';
import { expect, onTestFinished } from 'vitest';

/** A path in a new folder, which is removed when the test ends. */
export function newPath(name: string): string {
  const folder = mkdtempSync(join(tmpdir(), 'spillway-files-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return join(folder, name);
}

export function fileWith(name: string, content: string | Uint8Array): string {
  const path = newPath(name);
  writeFileSync(path, content);
  return path;
}

export function dataset(name: string): string {
  return fileURLToPath(new URL(`../../node_modules/vega-datasets/data/${name}`, import.meta.url));
}

export async function allRows(path: Paths, options?: ReadOptions): Promise<Record<string, unknown>[]> {
  const rows: Record<string, unknown>[] = [];
  for await (const row of readRows(path, options)) rows.push(row);
  return rows;
}

export async function allTables(...reading: Parameters<typeof readRows>): Promise<Table[]> {
  const tables: Table[] = [];
  for await (const table of tablesIn(readRows(...reading)) ?? []) tables.push(table);
  return tables;
}

/** Each name and type that a column has in any table, such as `price decimal(10,2)`. */
export async function typesIn(...reading: Parameters<typeof readRows>): Promise<string[]> {
  const columns = (await allTables(...reading)).flatMap((table) => table.columns);
  return [...new Set(columns.map(({ name, type }) => (type ? `${name} ${nameOfType(type)}` : name)))];
}

/** A file that DuckDB writes from a query. */
export async function parquetOf(query: string, path = newPath('in.parquet')): Promise<string> {
  const instance = await (await import('@duckdb/node-api')).DuckDBInstance.create();
  const connection = await instance.connect();
  await connection.run(`COPY (${query}) TO '${path}'`);
  connection.closeSync();
  instance.closeSync();
  return path;
}

export function refusal(message: string): object {
  return { name: 'UsageError', message: expect.stringContaining(message) as string };
}
