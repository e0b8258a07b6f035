import type { Failure } from '@spillway/base';
import type { LossKind } from '@spillway/history';
import type { Site } from './sites.ts';

export interface Trouble {
  readonly failure: Failure;
  /** Set once a capture with `exitOnError` has it. Nothing further out may take it. */
  readonly exitsBy?: Site;
}

/** Another node that suffers for the trouble: it has too few survivors, or runs out of time. */
export interface Casualty {
  readonly site: Site;
  readonly ms: number;
  readonly as: 'short' | 'overdue';
}

/** What has become of trouble at one site, as seen from that site or from one around it. Times count from the run's start. */
export interface Course {
  /** When the troubled call is over, and with it every node around it. `Infinity` if it hangs. */
  readonly ms: number;
  /** The path of the node, or the name of the pipeline, whose time limit ended it. */
  readonly cutShortBy?: string;
  /** Set while it is a failure that nothing has taken. */
  readonly trouble?: Trouble;
  readonly absorbed?: { readonly loss: LossKind; readonly by: readonly Site[] };
  readonly casualties: readonly Casualty[];
}

export function failing(course: Course, trouble: Trouble): Course {
  return { ...course, trouble, absorbed: undefined };
}

export function absorbed(course: Course, loss: LossKind, ...by: Site[]): Course {
  return { ...course, trouble: undefined, absorbed: { loss, by } };
}

/** Whether a limit of `ms` ends it. Of two that run out together the outer was set first, so a tie counts. */
export function outlasts(course: Pick<Course, 'ms'>, ms: number): boolean {
  return ms < Infinity && ms <= course.ms;
}

/** What would have happened from `ms` on does not. */
export function cutShort({ casualties }: Course, ms: number, cutShortBy: string): Course {
  return { ms, cutShortBy, casualties: casualties.filter((casualty) => casualty.ms < ms) };
}

export function costing(course: Course, as: Casualty['as'], sites: readonly Site[]): Course {
  return { ...course, casualties: [...course.casualties, ...sites.map((site) => ({ site, ms: course.ms, as }))] };
}

/** The failure of a node with too few survivors has the kind of its causes, but is no timeout that the runtime imposed. */
export function tooFew({ failure }: Trouble): Trouble {
  return { failure: { ...failure, imposed: false } };
}
