import { existsSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { isPipeline, type Pipeline } from '@spillway/graph';
import { createdTable, givenTable, type External } from '../connectors/external.ts';
import { filesystem } from '../connectors/filesystem.ts';
import { redis } from '../connectors/redis.ts';
import type { Connector } from '../connectors/table.ts';
import type { SqlFunction, SqlOptions } from '../sql-function.ts';
import { outlineOf, type Outline } from '../syntax/outline.ts';
import { errorAt, type SqlFile } from '../syntax/location.ts';
import { fold } from '../tables/names.ts';
import { Catalog, type AnyHandler } from './catalog.ts';
import { compileRoutine } from './routine.ts';

export type Exports = Readonly<Record<string, unknown>>;

export interface Dependencies extends Omit<SqlOptions, 'file'> {
  /** What the TypeScript modules beside the files export. */
  readonly modules?: readonly Exports[];
  readonly importModule?: (path: string) => Promise<Exports>;
}

/** Compiles files as one program. Throws a `DefinitionError` with the place of the first thing that is wrong. */
export async function compileProgram(files: readonly SqlFile[], dependencies: Dependencies): Promise<SqlFunction[]> {
  const outline = outlineOf(files.map(({ name, text }) => ({ name, text: text.replace(/^\uFEFF/, '') })));
  const { functions, connectors } = await namesFor(outline, dependencies);
  const externals = new Map<string, External>();
  for (const [name, table] of Object.entries(dependencies.tables ?? {}))
    externals.set(fold(name), givenTable(name, table));
  for (const [key, created] of outline.tables) {
    const { text, location } = created.name;
    if (externals.has(key) && created.onConflict === 'keep') continue;
    if (externals.has(key) && created.onConflict === 'refuse') {
      throw errorAt(
        location,
        `loadSql was given a table ${text} too. To prefer that one, write CREATE TABLE IF NOT EXISTS.`,
      );
    }
    externals.set(key, createdTable(created, connectors, dirname(resolve(location.file.name))));
  }

  const routines = [...outline.routines.values()];
  const catalog = new Catalog(externals, routines, functions, compileRoutine);
  const apis = apisIn(outline, catalog);
  for (const routine of routines) await catalog.compile(routine, routine.location);
  return routines.map((routine) => {
    const pipeline = catalog.pipelineOf(routine);
    const own = apis.filter(([, callee]) => callee === pipeline.name).map(([name]) => name);
    return Object.assign(pipeline, { apis: own }) as SqlFunction;
  });
}

function apisIn({ apis }: Outline, catalog: Catalog): [name: string, pipeline: string][] {
  return [...apis.values()].map(({ name, callee: word }) => {
    if (!/^[\p{L}\p{M}\p{N}_-]{1,100}$/u.test(name.text)) {
      throw errorAt(name.location, "An API's name is part of a URL. Use up to 100 letters, digits, _ and -.");
    }
    const callee = catalog.callee(word);
    if (callee.kind !== 'sql')
      throw errorAt(word.location, `${word.text} is not a SQL function. Write one that calls it.`);
    return [name.text, callee.name];
  });
}

async function namesFor(
  { imports }: Outline,
  { functions: given = {}, connectors: ownConnectors = {}, modules = [], importModule }: Dependencies,
): Promise<{ functions: [string, AnyHandler | Pipeline][]; connectors: Map<string, Connector> }> {
  const imported: Exports[] = [];
  for (const { path, location } of imports) {
    if (!importModule)
      throw errorAt(location, 'IMPORT is for a .sql module. Give loadSql the functions in its options instead.');
    const file = resolve(dirname(location.file.name), path.text);
    if (!existsSync(file))
      throw errorAt(path.location, `There is no module ${file}. Check the path; it is relative to the SQL file.`);
    const loading = importModule(file);
    imported.push(
      await loading.catch((error: unknown) => Promise.reject(errorAt(path.location, (error as Error).message))),
    );
  }

  const functions: [string, AnyHandler | Pipeline][] = [];
  const connectors = new Map(Object.entries({ filesystem, redis }));
  for (const [name, value] of [...modules, ...imported, given, ownConnectors].flatMap((exported) =>
    Object.entries<unknown>(exported),
  )) {
    if (typeof (value as Partial<Connector> | null | undefined)?.openTable === 'function')
      connectors.set(fold(name), value as Connector);
    else if (isPipeline(value))
      for (const each of new Set([value.name, name === 'default' ? value.name : name])) functions.push([each, value]);
    else if (typeof value === 'function' && name !== 'default') functions.push([name, value as AnyHandler]);
  }
  return { functions, connectors };
}
