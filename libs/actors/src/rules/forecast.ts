import { edgesOf, type Body, type Edge, type Node } from '@spillway/graph';
import type { ActorHistory } from '@spillway/history';

/** What a reader takes from a node: its value, that or its absence, the rows that it had already, or what it lost. */
export type Reading = 'value' | 'branch' | 'oldRows' | 'losses';

/** Whether an input may differ, once the replay is over, from what it was in the revision `since`. */
export type InputMayChange = (since: number, reading?: Reading) => boolean;
export type EdgeMayChange = (edge: Edge, since: number, reading?: Reading) => boolean;

/** What the plan of a replay knows of a node that has run before, and will run again. */
export interface Forecast {
  readonly node: Node;
  readonly past: ActorHistory;
  /** The revision in which it last finished. If it never has: 1 for a node that hands on rows as they come, otherwise 0. */
  readonly since: number;
  /** Whether it is in a partition whose rows run again in a new one, where nothing has a history. */
  readonly startsAfresh: boolean;
  readonly inputMayChange: InputMayChange;
  readonly mayChange: EdgeMayChange;
  /** Whether a letter at or inside `path` is replayed. */
  replaysInside(path: string): boolean;
  historyAt(path: string): ActorHistory | undefined;
}

/** Adds to the plan the nodes of `body`, as they run under `path`. Returns which of them may give something new. */
export type PlanBody = (body: Body, path: string, entryMayChange: InputMayChange) => EdgeMayChange;

/** Whether the rows that a node had are all still there, and the inputs that go whole to each unit stay the same. */
export function keepsInputRows({ node: { input, options }, mayChange }: Forecast, since: number): boolean {
  if (!input || 'node' in input) return !edgesOf(input).some((edge) => mayChange(edge, since, 'oldRows'));
  return ![...input].some(([name, edge]) => mayChange(edge, since, name === options.by ? 'oldRows' : 'value'));
}
