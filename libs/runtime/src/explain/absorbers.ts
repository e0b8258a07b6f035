import { dropsPartition, ignoresBranches, isCatchable } from '@spillway/actors';
import { degradablesIn, type Body, type Node } from '@spillway/graph';
import { isFatal, type Failure } from '@spillway/base';
import { timeinOver, type Scope, type Site } from './sites.ts';

/** By the value of IGNORE_UNION_EXCEPTION. */
const degradables = [new WeakMap<Body, Set<Node>>(), new WeakMap<Body, Set<Node>>()] as const;

export function unionTakes({ node, settings }: Site, failure: Failure): boolean {
  const known = degradables[settings.IGNORE_UNION_EXCEPTION ? 1 : 0];
  const found = known.get(node.body) ?? degradablesIn(node.body, (union) => ignoresBranches(union.options, settings));
  known.set(node.body, found);
  return !isFatal(failure) && found.has(node);
}

/** Whether the node that runs the scope takes this failure of it. */
export function ownerTakes(scope: Scope, failure: Failure): boolean {
  const { owner } = scope;
  if (owner?.node.kind === 'capture') return isCatchable(failure);
  if (owner?.node.kind === 'partition') return dropsPartition(owner.options, owner.settings, failure);
  return timeinOver(scope) !== undefined && !isFatal(failure);
}

/** The nearest thing, from the site outward, that would take this failure of it. */
export function absorberOf(site: Site, failure: Failure): Site | 'union' | undefined {
  if (unionTakes(site, failure)) return 'union';
  const { owner } = site.scope;
  return ownerTakes(site.scope, failure) ? owner : owner && absorberOf(owner, failure);
}
