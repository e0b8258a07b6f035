import type { Node, Registry } from '@spillway/graph';
import { lastName, parentPath, pathsDownTo, type RunHistory } from '@spillway/history';

/** Whether it is the path of a part, a chunk or a round. No node has a number for its name. */
export function isUnitPath(path: string): boolean {
  return /\/\d+$/.test(path);
}

/** The node of the actor at `path`, or of the unit there. Undefined if this worker's code does not have it. */
export function nodeAt(history: RunHistory, registry: Registry, path: string): Node | undefined {
  let [pipeline, key] = [history.pipeline, history.pipeline];
  for (const inner of pathsDownTo(path)) {
    if (inner === history.pipeline || isUnitPath(inner)) continue;
    const callee = history.actors.get(parentPath(inner))?.detail.callee;
    [pipeline, key] = [callee ?? pipeline, `${callee ?? key}/${lastName(inner)}`];
  }
  return registry.find(pipeline)?.nodes.get(key);
}
