import type { Node, Registry } from '@spillway/graph';
import type { ActorHistory, RunHistory } from '@spillway/history';
import { isUnitPath, nodeAt } from './node-at.ts';

/**
 * Why this worker's code cannot take the run on from where it stands; undefined if it can. What finished in `revision` will
 * not be looked at again, so it must be there and be wired as it was. Anything else must only not have become another kind.
 */
export function misfitOf(history: RunHistory, registry: Registry, revision: number): string | undefined {
  for (const actor of history.actors.values()) {
    if (actor === history.root || isUnitPath(actor.path)) continue;
    const problem = problemWith(actor, nodeAt(history, registry, actor.path), revision);
    if (problem) return `${actor.path} ${problem}`;
  }
  return undefined;
}

function problemWith(
  { kind, finished, children }: ActorHistory,
  node: Node | undefined,
  revision: number,
): string | undefined {
  const isSettled = finished?.revision === revision;
  if (!node) return isSettled ? 'has finished, and is missing' : undefined;
  if (node.kind !== kind && (finished || children.length > 0)) return `was a ${kind}, and is a ${node.kind}`;
  return isSettled && finished.shape !== node.shape ? 'has finished, and reads other inputs' : undefined;
}
