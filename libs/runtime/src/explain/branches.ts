import { edgesOf, isBranchOf, isDegradable, type Body, type Node } from '@spillway/graph';
import { addTo } from '@spillway/protocol';

/** What a union goes without: some of its branches or, at `Infinity`, something that it cannot run without. */
interface Gap {
  readonly union: Node;
  readonly branches: number;
}

/** Nodes in a row have the same gaps, and share one set. */
export type Gaps = ReadonlySet<Gap>;

const none: Gaps = new Set();

/** For each node of the body that is degradable, the gaps that its loss leaves in unions. */
export function gapsIn(body: Body, ignoresFailures: (union: Node) => boolean): Map<Node, Gaps> {
  const found = new Map<Node, Gaps>();
  const returned = new Set(edgesOf(body.result).map((edge) => edge.node));
  const branchCounts = new Map<Node, Map<Node, number>>();
  for (const node of body.nodes.toReversed()) {
    if (node.kind === 'union') branchCounts.set(node, countsOf(node));
    const parts = node.users
      .filter((user) => user.kind !== 'losses')
      .map((user) => {
        if (isBranchOf(node, user) && ignoresFailures(user))
          return new Set([{ union: user, branches: branchCounts.get(user)?.get(node) ?? 0 }]);
        const beyond = found.get(user);
        if (beyond && user.kind === 'union') return new Set([...beyond, { union: user, branches: Infinity }]);
        return beyond && isOnlyForFallback(node, user) ? none : beyond;
      });
    if (parts.includes(undefined)) continue;
    // Asking for every node of a long chain would walk the chain each time, to the same answer.
    const isAsItsUsers = parts.length > 0 && !returned.has(node);
    if (isAsItsUsers || isDegradable(node, ignoresFailures)) found.set(node, joined(parts as Gaps[]));
  }
  return found;
}

export function joined(parts: readonly Gaps[]): Gaps {
  const largest = parts.reduce((a, b) => (b.size > a.size ? b : a), none);
  const more = parts.flatMap((part) => (part === largest ? [] : [...part].filter((gap) => !largest.has(gap))));
  return more.length > 0 ? new Set([...largest, ...more]) : largest;
}

/** The unions that still run, in their order, with how many branches each has lost. */
export function unionsWith(gaps: Gaps): [union: Node, lost: number][] {
  const byUnion = new Map<Node, number[]>();
  for (const { union, branches } of gaps) addTo(byUnion, union, branches);
  return [...byUnion]
    .map(([union, counts]): [Node, number] => [union, counts.reduce((sum, count) => sum + count)])
    .filter(([, lost]) => lost < Infinity)
    .sort(([a], [b]) => a.index - b.index);
}

function countsOf(union: Node): Map<Node, number> {
  const counts = new Map<Node, number>();
  for (const { node } of edgesOf(union.input)) counts.set(node, (counts.get(node) ?? 0) + 1);
  return counts;
}

/** A timein whose primary succeeds never misses what only its fallback reads. */
function isOnlyForFallback(node: Node, user: Node): boolean {
  return user.kind === 'timein' && ![...user.needs, ...(user.bodies[0]?.imports ?? [])].some((e) => e.node === node);
}
