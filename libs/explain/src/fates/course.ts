import type { Failure } from '@spillway/base';
import type { LossKind } from '@spillway/history';
import type { PlacedNode } from '../placed.ts';

/** A failure on its way out, which nothing has taken so far. */
export interface RaisedFailure {
  readonly failure: Failure;
  /** Set once a capture with `exitOnError` has it. Nothing further out may take it. */
  readonly exitsBy?: PlacedNode;
}

/** Another node that suffers for the failure or the delay: it has too few survivors, or runs out of time. */
export interface Casualty {
  readonly placed: PlacedNode;
  readonly ms: number;
  readonly as: 'short' | 'overdue';
}

/** What has become of a failure or a delay at one node, as seen from that node or from one around it. Times count from the run's start. */
export interface Course {
  /** When the failing call is over, and with it every node around it. `Infinity` if it hangs. */
  readonly ms: number;
  /** The path of the node, or the name of the pipeline, whose time limit ended it. */
  readonly cutShortBy?: string;
  /** Set while it is a failure that nothing has taken. */
  readonly raised?: RaisedFailure;
  readonly absorbed?: { readonly loss: LossKind; readonly by: readonly PlacedNode[] };
  readonly casualties: readonly Casualty[];
}

export function failing(course: Course, raised: RaisedFailure): Course {
  return { ...course, raised, absorbed: undefined };
}

export function absorbed(course: Course, loss: LossKind, ...by: PlacedNode[]): Course {
  return { ...course, raised: undefined, absorbed: { loss, by } };
}

/** Whether a limit of `ms` ends it. Of two that run out together the outer was set first, so a tie counts. */
export function outlasts(course: Pick<Course, 'ms'>, ms: number): boolean {
  return ms < Infinity && ms <= course.ms;
}

/** What would have happened from `ms` on does not. */
export function cutShort({ casualties }: Course, ms: number, cutShortBy: string): Course {
  return { ms, cutShortBy, casualties: casualties.filter((casualty) => casualty.ms < ms) };
}

export function costing(course: Course, as: Casualty['as'], nodes: readonly PlacedNode[]): Course {
  return { ...course, casualties: [...course.casualties, ...nodes.map((placed) => ({ placed, ms: course.ms, as }))] };
}

/** The failure of a node with too few survivors has the kind of its causes, but is no timeout that the runtime imposed. */
export function tooFew({ failure }: RaisedFailure): RaisedFailure {
  return { failure: { ...failure, imposed: false } };
}
