import type { Node } from '@spillway/graph';
import type { Failure } from '@spillway/base';
import type { ActorHistory } from '@spillway/history';
import type { Dependencies, KindRules } from './kind-rules.ts';

/**
 * What the result of a node depends on. By default that is its input and, if it has no handler, also the refs among its
 * options and what its bodies read from outside. An actor stamps these, in this order; a plan asks whether they may change.
 */
export function dependenciesOf(rules: KindRules, node: Node): Dependencies {
  if (rules.dependsOn) return rules.dependsOn(node);
  if (node.handler) return inputOnly;
  const sources = node.dynamic.flatMap(([, source]) => ('node' in source ? [source] : []));
  return { ...inputOnly, edges: [...sources, ...node.bodies.flatMap((body) => body.imports)] };
}

const inputOnly: Dependencies = { hasInput: true, edges: [], reading: 'value' };

/** The revision that is under way, or that is being planned, as one actor sees it. */
export interface Revision {
  readonly number: number;
  /** Whether it replays a letter of the actor, or of one inside it. */
  readonly replaysInside: boolean;
  /** Whether the actor's dependencies are as they were when it finished. */
  readsTheSame(): boolean;
}

/**
 * Why a recorded result stands. `current`: this revision made it, before a takeover. `unchanged`: it reads what it read.
 * `skipped`: it does not, but has `onReplay: 'skip'`. `stillFailed`: its kind keeps this failure.
 */
export type Reuse = 'current' | 'unchanged' | 'skipped' | 'stillFailed';

/** Whether an actor uses the result in its history, and why. Undefined if it runs. */
export function reuseOf(rules: KindRules, node: Node, past: ActorHistory, revision: Revision): Reuse | undefined {
  const { finished } = past;
  if (!finished || past.hasRestarted) return undefined;
  if (finished.revision === revision.number) return 'current';
  if (revision.replaysInside) return undefined;
  if (revision.readsTheSame()) return 'unchanged';
  if (!finished.failed) return node.options.onReplay === 'skip' ? 'skipped' : undefined;
  return rules.keepsFailure?.(finished.failed.failure, past.path) ? 'stillFailed' : undefined;
}

/**
 * The `keepsFailure` of a node that starts before what its bodies read is ready, and so cannot tell whether that has changed.
 * It may begin again, since the nodes inside it reuse their results. But its own missed deadline stands until that is replayed.
 */
export function isOwnMissedDeadline(failure: Failure, path: string): boolean {
  return failure.code === 'NODE_DEADLINE' && failure.path === path;
}
