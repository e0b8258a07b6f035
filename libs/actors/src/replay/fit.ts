import type { Node, Registry } from '@spillway/graph';
import { lastName, type ActorHistory, type RunHistory } from '@spillway/history';

/**
 * Why this worker's code cannot take the run on from where it stands; undefined if it can. What finished in `revision` will
 * not be looked at again, so it must be there and be wired as it was. Anything else must only not have become another kind.
 */
export function misfitOf(history: RunHistory, registry: Registry, revision: number): string | undefined {
  function check(actor: ActorHistory, pipeline: string, key: string): string | undefined {
    const isUnit = /^\d+$/.test(lastName(actor.path)) && actor.kind !== 'run';
    const node = registry.find(pipeline)?.nodes.get(key);
    const problem = isUnit || actor.kind === 'run' ? undefined : problemWith(actor, node, revision);
    if (problem) return `${actor.path} ${problem}`;
    const { callee } = actor.detail;
    for (const child of actor.children) {
      const name = lastName(child.path);
      const childKey = /^\d+$/.test(name) ? key : `${callee ?? key}/${name}`;
      const found = check(child, callee ?? pipeline, childKey);
      if (found) return found;
    }
    return undefined;
  }
  return history.root && check(history.root, history.pipeline, history.pipeline);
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
