import { edgesOf, type Body, type Node, type ResolvedOptions } from '@spillway/graph';
import { makeFailure } from '@spillway/failures';
import { quorum, type Settings } from '@spillway/policy';
import { isFatal, type Failure } from '@spillway/base';
import type { ConfiguredNode, KindRules, RulesOf, TakenAs } from './kind-rules.ts';

// Who takes a failure that a node's own policy has raised. A failure that `halts` is offered to nobody.

/** A node at its place in a run, real or supposed. */
export interface Nested<Owner> extends ConfiguredNode {
  /** The node whose body or callee it is in. Undefined in the run's own pipeline. */
  readonly owner: Owner | undefined;
}

export interface Taker<N> {
  readonly as: TakenAs | 'branch';
  /** Absent for a branch, which several unions may take. */
  readonly by?: N;
}

/** The nearest thing that takes the failure of a whole node: the unions after it, or else a node around it. */
export function takerOf<N extends Nested<N>>(rulesOf: RulesOf, failed: N, failure: Failure): Taker<N> | undefined {
  if (isTakenAsBranch(rulesOf, failed, failure)) return { as: 'branch' };
  return failed.owner && takerInside(rulesOf, failed.owner, failure, failed.node.body);
}

/** The nearest thing that takes the failure of a body or a unit of `owner`, which is asked first. */
export function takerInside<N extends Nested<N>>(
  rulesOf: RulesOf,
  owner: N,
  failure: Failure,
  body?: Body,
): Taker<N> | undefined {
  const as = rulesOf(owner.node.kind).takes?.(failure, owner, body);
  return as ? { as, by: owner } : takerOf(rulesOf, owner, failure);
}

/** Who lets a fan-out go on without a failed row, key or partition. Undefined if the whole node fails with it. */
export function fateOfUnit<N extends Nested<N>>(
  rulesOf: RulesOf,
  fanOut: N,
  failure: Failure,
): { readonly as: 'partition' | 'key' | 'captured'; readonly by: N } | undefined {
  const { as, by } = takerInside(rulesOf, fanOut, failure) ?? {};
  if (by === fanOut && (as === 'partition' || as === 'key')) return { as, by };
  return by && as === 'captured' && rulesOf(fanOut.node.kind).units?.areCaptured ? { as, by } : undefined;
}

export interface Survivors {
  readonly total: number;
  readonly succeeded: number;
  /** Whether the node itself took the failure of any, rather than a capture around it. Default true. */
  readonly hasDropped?: boolean;
}

export interface Shortfall {
  readonly of: string;
  readonly total: number;
  readonly succeeded: number;
  readonly needed: number;
}

/** Undefined if enough of a node's branches or units have succeeded. */
export function shortfallOf(rules: KindRules, options: ResolvedOptions, survivors: Survivors): Shortfall | undefined {
  const { total, succeeded, hasDropped = true } = survivors;
  if (!rules.quorum || total === 0) return undefined;
  const needed = quorum(rules.quorum.fewest(options, hasDropped), total);
  return succeeded < needed ? { of: rules.quorum.of, total, succeeded, needed } : undefined;
}

/**
 * Whether the node fails as soon as its first rows have all become dead letters for one cause. Not if a capture would take that
 * failure: the run could then not be resumed, and both those rows and the rest would be lost.
 */
export function stopsEarly<N extends Nested<N>>(rulesOf: RulesOf, node: N): boolean {
  const { onError, minSuccess } = node.options;
  if (onError !== 'deadLetter' || minSuccess === 0 || !rulesOf(node.node.kind).units) return false;
  const example = makeFailure({ kind: 'permissionDenied', message: '' }, { path: '', attempt: 1, worker: '', at: 0 });
  return takerOf(rulesOf, node, example)?.as !== 'captured';
}

/** Whether a node of this kind can run with an input that was lost or skipped, which it reads as no rows. */
export function toleratesMissingInputs(rules: KindRules): boolean {
  return rules.takesBranch !== undefined || rules.readsLosses === true;
}

/** Whether `node` still runs when `lost`, which it needs, was taken as a branch under `settings`. */
export function runsWithout(rules: KindRules, node: Node, lost: Node, settings: Settings): boolean {
  return rules.readsLosses ?? rules.takesBranch?.(node, lost, settings) ?? false;
}

/** Whether every path from the failed node ends in a union, of the same body, that goes on without it. */
export function isTakenAsBranch(
  rulesOf: RulesOf,
  { node, settings }: Pick<ConfiguredNode, 'node' | 'settings'>,
  failure: Failure,
): boolean {
  if (isFatal(failure)) return false;
  const known = degradables[settings.IGNORE_UNION_EXCEPTION ? 1 : 0];
  const found = known.get(node.body) ?? degradablesIn(rulesOf, node.body, settings);
  known.set(node.body, found);
  return found.has(node);
}

/** By the value of IGNORE_UNION_EXCEPTION. */
const degradables = [new WeakMap<Body, Set<Node>>(), new WeakMap<Body, Set<Node>>()] as const;

function degradablesIn(rulesOf: RulesOf, body: Body, settings: Settings): Set<Node> {
  const found = new Set<Node>();
  const returned = new Set(edgesOf(body.result).map((edge) => edge.node));
  for (const node of body.nodes.toReversed()) {
    const users = node.users.filter((user) => !rulesOf(user.kind).readsLosses);
    const canSpare = (user: Node): boolean =>
      found.has(user) || (rulesOf(user.kind).takesBranch?.(user, node, settings) ?? false);
    if (node.kind !== 'entry' && users.length > 0 && !returned.has(node) && users.every(canSpare)) found.add(node);
  }
  return found;
}
