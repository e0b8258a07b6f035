import { DuckDBInstance } from '@duckdb/node-api';
import type { RunError, RunOptions, RunResult } from 'spillway';
import { loadSql, type Row, type SqlInput, type SqlOptions } from 'spillway/sql';
import { onTestFinished } from 'vitest';
import { runError, Site } from '../support/harness.ts';

export interface Setup extends SqlOptions, RunOptions {
  readonly input?: SqlInput;
  /** Default: an embedded one, closed after the test. */
  readonly site?: Site;
}

export function embeddedSite(): Site {
  const site = new Site();
  onTestFinished(() => site.close());
  return site;
}

/** Loads SQL, and runs its script. */
export async function run(text: string, setup: Setup = {}): Promise<RunResult<Row[]>> {
  const { site = embeddedSite(), input, functions, tables, connectors, file, ...options } = setup;
  const script = (await loadSql(text, { functions, tables, connectors, file })).pipelines.at(-1);
  if (!script) throw new Error('The SQL has nothing to run.');
  const runtime = await site.worker([script]);
  return runtime.run(script, input, options).finally(() => runtime.close());
}

export async function rows(text: string, setup?: Setup): Promise<Row[]> {
  return (await run(text, setup)).value;
}

export async function failure(text: string, setup?: Setup): Promise<RunError['failure']> {
  return (await runError(run(text, setup))).failure;
}

/** The message with which loading is refused. */
export function refusal(text: string, options?: SqlOptions): Promise<string> {
  return loadSql(text, options).then(
    () => Promise.reject(new Error('The SQL was accepted.')),
    (error: Error) => (error.name === 'DefinitionError' ? error.message : Promise.reject(error)),
  );
}

/** Has plain DuckDB write a file. */
export async function copyTo(path: string, select: string): Promise<void> {
  const instance = await DuckDBInstance.create();
  const connection = await instance.connect();
  await connection.run(`COPY (${select}) TO '${path}'`);
  connection.closeSync();
  instance.closeSync();
}

export const ids = (...values: number[]): { id: number }[] => values.map((id) => ({ id }));
