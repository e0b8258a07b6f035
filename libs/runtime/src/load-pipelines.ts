import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { graphOf, isPipeline, type Graph, type Pipeline } from '@spillway/graph';
import { DefinitionError, UsageError } from '@spillway/protocol';

const modules = new WeakMap<Graph, string>();

/**
 * The pipelines that the modules at `paths` export, a default export first. Rejects with a `UsageError` for a module that
 * is missing, does not load or exports none, and with a `DefinitionError` for a pipeline that cannot work.
 */
export async function loadPipelines(paths: readonly string[]): Promise<Pipeline[]> {
  const pipelines = new Set<Pipeline>();
  for (const path of paths) {
    const exported = await importModule(path);
    const found = [exported.default, ...Object.values(exported)].filter(isPipeline);
    if (found.length === 0) throw new UsageError(`${path} exports no pipeline. Add: export const name = pipeline(…).`);
    for (const pipeline of found) pipelines.add(pipeline);
    for (const graph of graphsIn(found)) modules.set(graph, resolve(path));
  }
  return [...pipelines];
}

/** The absolute path of a module that has the graph, if it came from `loadPipelines`. */
export function moduleOf(graph: Graph): string | undefined {
  return modules.get(graph);
}

/** The graphs of `pipelines`, and of those that their nodes were handed. */
export function graphsIn(pipelines: readonly Pipeline[]): Graph[] {
  const graphs = new Set(pipelines.map(graphOf));
  for (const { nodes } of graphs) for (const { callee } of nodes.values()) if (callee) graphs.add(callee);
  return [...graphs];
}

async function importModule(path: string): Promise<Record<string, unknown>> {
  const file = resolve(path);
  if (!existsSync(file))
    throw new UsageError(`There is no module ${path}. Check the path; it is relative to ${process.cwd()}.`);
  const { createJiti } = await import('jiti');
  try {
    return await createJiti(file, { interopDefault: false }).import(file);
  } catch (error) {
    const { name, message = String(error) } = Object(error) as Partial<Error>;
    // By name: the module may use another copy of this package.
    if (name === 'DefinitionError') throw new DefinitionError(message);
    const cause = message.split('\nRequire stack:')[0]?.replace(/\s*\n\s*/g, ' ');
    throw new UsageError(`${path} does not load: ${cause}`, { cause: error });
  }
}
