import { isUtf8 } from 'node:buffer';
import { createReadStream, existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { calleesOf, graphOf, isPipeline, type Graph, type Pipeline } from '@spillway/graph';
import { DefinitionError, UsageError } from '@spillway/base';
import { redact } from '@spillway/failures';
import { importFile, type Exports } from './import-file.ts';

const modules = new WeakMap<Graph, readonly string[]>();
/** Larger than the compiler takes, so that it gives the reason. */
const mostSqlBytes = 2 * 1024 * 1024;

/**
 * The pipelines that the modules at `paths` export, a default export first, and then those of the `.sql` files among them,
 * which are one program and may call what the others export. Rejects with a `UsageError` for a module that is missing,
 * does not load or has nothing to run, and with a `DefinitionError` for a pipeline that cannot work.
 */
export async function loadPipelines(paths: readonly string[]): Promise<Pipeline[]> {
  const sqlPaths = [...new Map(paths.filter(isSql).map((path) => [resolve(path), path])).values()];
  const pipelines = new Set<Pipeline>();
  const add = (found: readonly Pipeline[], sources: readonly string[]): void => {
    for (const pipeline of found) pipelines.add(pipeline);
    const absolute = sources.map((path) => resolve(path));
    for (const graph of graphsIn(found)) modules.set(graph, absolute);
  };

  const beside: Exports[] = [];
  for (const path of paths.filter((path) => !isSql(path))) {
    const exported = await importModule(path);
    const found = [exported.default, ...Object.values(exported)].filter(isPipeline);
    if (found.length === 0 && sqlPaths.length === 0)
      throw new UsageError(`${path} exports no pipeline. Add: export const name = pipeline(…).`);
    beside.push(exported);
    add(found, [path]);
  }
  if (sqlPaths.length > 0) add(await loadSqlFiles(sqlPaths, beside), paths);
  return [...pipelines];
}

/** The absolute paths of the modules that make the graph, if it came from `loadPipelines`. */
export function modulesOf(graph: Graph): readonly string[] | undefined {
  return modules.get(graph);
}

/** The graphs of `pipelines`, and of those that they call. */
export function graphsIn(pipelines: readonly Pipeline[]): Graph[] {
  const graphs = new Set(pipelines.map(graphOf));
  for (const graph of graphs) for (const callee of calleesOf(graph)) graphs.add(callee);
  return [...graphs];
}

function isSql(path: string): boolean {
  return /\.sql$/i.test(path);
}

async function loadSqlFiles(paths: readonly string[], beside: readonly Exports[]): Promise<Pipeline[]> {
  const files = await Promise.all(paths.map(async (name) => ({ name, text: await readSql(name) })));
  const { compileModules } = await import('spillway/sql');
  const found = await compileModules(files, beside, importModule);
  if (found.length > 0) return found;
  throw new UsageError(
    `${paths.join(', ')} has nothing to run. Add CREATE SQL FUNCTION, or a statement such as SELECT.`,
  );
}

async function readSql(path: string): Promise<string> {
  const bytes = await buffer(createReadStream(existing(path), { end: mostSqlBytes })).catch((error: unknown) => {
    throw new UsageError(`${path} does not load: ${(error as Error).message}`, { cause: error });
  });
  if (bytes.length > mostSqlBytes || isUtf8(bytes)) return bytes.toString();
  throw new UsageError(`${path} is not UTF-8. Save it in that encoding.`);
}

function existing(path: string): string {
  if (existsSync(path)) return resolve(path);
  throw new UsageError(`There is no module ${path}. Check the path; it is relative to ${process.cwd()}.`);
}

async function importModule(path: string): Promise<Exports> {
  const file = existing(path);
  try {
    return await importFile(file);
  } catch (error) {
    const { name, message = String(error) } = Object(error) as Partial<Error>;
    // By name: the module may use another copy of this package.
    if (name === 'DefinitionError') throw new DefinitionError(message);
    const cause = redact(message)
      .split('\nRequire stack:')[0]
      ?.replace(/\s*\n\s*/g, ' ');
    throw new UsageError(`${path} does not load: ${cause}`, { cause: error });
  }
}
