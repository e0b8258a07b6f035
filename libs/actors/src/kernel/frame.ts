import type { Graph } from '@spillway/graph';
import { resolveSettings, type Settings } from '@spillway/policy';
import type { Params } from '@spillway/history';

/** What a node inherits from the containers and calls around it. */
export interface Frame {
  readonly params: Params;
  readonly settings: Settings;
  /** The pipelines on the way here, outermost first. */
  readonly callers: readonly string[];
  readonly round: number | null;
  /** The earliest time at which a supervisor will stop waiting. */
  readonly deadlineAt: number;
  /** Set inside the primary of a timein. */
  readonly hasFallback?: boolean;
}

export function withParams(frame: Frame, params: Params, environment: Params | undefined): Frame {
  return { ...frame, params, settings: resolveSettings(params, environment) };
}

/** The frame for the nodes of `graph`, whose own params are only defaults. */
export function entering(frame: Frame, graph: Graph, environment: Params | undefined): Frame {
  const callers = [...frame.callers, graph.name];
  return withParams({ ...frame, callers }, { ...graph.params, ...frame.params }, environment);
}

export function until(frame: Frame, deadlineAt: number): Frame {
  return deadlineAt < frame.deadlineAt ? { ...frame, deadlineAt } : frame;
}
