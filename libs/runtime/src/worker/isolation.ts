import { existsSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import type { Isolation } from '@spillway/executor';
import type { Registry } from '@spillway/graph';
import { DefinitionError, UsageError } from '@spillway/base';
import { modulesOf } from '../load-pipelines.ts';

/** Threads run built JavaScript, also when this file is run from its source. */
const entry = new URL(
  `${import.meta.url.endsWith('.ts') ? '../../../../dist' : '.'}/isolate.entry.js`,
  import.meta.url,
);

/**
 * How to run the registry's isolated nodes; undefined if it has none. Throws a `DefinitionError` for one that a thread
 * could not load. There are two threads even on one core, so that one call that hangs does not hold up all others.
 */
export function isolationFor(registry: Registry): Isolation | undefined {
  const modules = new Map<string, string>();
  for (const graph of registry.all) {
    const isolated = [...graph.nodes.values()].find((node) => node.options.isolate);
    if (!isolated) continue;
    const paths = modulesOf(graph);
    if (paths === undefined) {
      throw new DefinitionError(
        `${isolated.key}: isolate is set, but the runtime does not know which file a thread should load. Export the pipeline from a module, and give its path to openRuntime in modules instead of using pipelines.`,
      );
    }
    modules.set(graph.name, JSON.stringify(paths));
  }
  if (modules.size === 0) return undefined;
  if (!existsSync(entry))
    throw new UsageError(`isolate needs ${entry.href}, which is missing. Keep spillway out of your bundle.`);
  return { entry: entry.href, threads: Math.max(2, availableParallelism()), modules };
}
