import { problemIn, rule, show, suggest } from '@spillway/graph';
import { UsageError } from '@spillway/base';
import * as v from 'valibot';
import type { SqlFunction, SqlOptions } from './sql-function.ts';
import { fold } from './tables/names.ts';

export interface SqlProgram {
  /** Its functions, and then its script if it has one. Give them to `openRuntime`. */
  readonly pipelines: readonly SqlFunction[];
  /** Throws a `UsageError` if there is none of that name. */
  get(name: string): SqlFunction;
}

const byName = [v.record(v.string(), v.unknown()), 'an object, by name'] as const;
const rules = { functions: byName, tables: byName, connectors: byName, file: rule.text };

/** The parser and DuckDB load with the compiler, so importing this library costs neither. */
const compiler = (): Promise<typeof import('./compile/program.ts')> => import('./compile/program.ts');

/** Compiles SQL to pipelines. Rejects with a `DefinitionError` that shows the file, line and column of what is wrong. */
export async function loadSql(text: string, options: SqlOptions = {}): Promise<SqlProgram> {
  const problem = typeof text === 'string' ? problemIn(options, rules) : `the SQL is ${show(text)}. Give text.`;
  if (problem) throw new UsageError(`loadSql: ${problem}`);
  const { file = 'script.sql', ...dependencies } = options;
  const pipelines = await (await compiler()).compileProgram([{ name: file, text }], dependencies);
  return {
    pipelines,
    get(name) {
      const found = pipelines.find((pipeline) => fold(pipeline.name) === fold(name));
      if (found) return found;
      throw new UsageError(
        `${file} has no function '${name}'. ${suggest(
          name,
          pipelines.map((pipeline) => pipeline.name),
        )}`,
      );
    },
  };
}

/** For the loader of modules: compiles `.sql` files as one program, beside what TypeScript modules export. */
export async function compileModules(
  files: readonly { readonly name: string; readonly text: string }[],
  modules: readonly Readonly<Record<string, unknown>>[],
  importModule: (path: string) => Promise<Readonly<Record<string, unknown>>>,
): Promise<SqlFunction[]> {
  return (await compiler()).compileProgram(files, { modules, importModule });
}
