import type { Kind } from './line.ts';
import { fewRuns } from './policy.ts';

/** A worker takes on tasks up to this much of its thread's time, or two if they are longer. */
export const mostBacklogMs = 20;
/** A full worker takes no more runs than this that it cannot start at once, so that the rest are left for other workers. */
const mostNewcomers = 32;

/** Tasks, or runs, that a worker has or has been promised. */
export interface Load {
  readonly total: number;
  /** Those of them that have no slot yet. */
  readonly waiting: number;
}

/** Whether a worker with this load has a slot for more, and the time. */
export function hasRoom({ total, waiting }: Load, slots: number, msPerTask: number): boolean {
  const isBehind = waiting > 2 && waiting * msPerTask > mostBacklogMs;
  return total < slots && !isBehind;
}

/** What a full worker is asked to take. */
export interface Newcomer {
  /** The runs here of its kind, online or durable. The other kind has no say. */
  readonly peers: readonly Kind[];
  readonly pipeline: string;
  readonly promised: number;
}

/**
 * Whether a full worker takes a run all the same. Wide runs will share their slots with it, so only narrow ones count.
 * But nobody can tell how wide a new run is, so a pipeline that has a backlog of wide runs here gets no more.
 */
export function makesRoom({ peers, pipeline, promised }: Newcomer, slots: number, msPerTask: number): boolean {
  let [total, waiting, wide] = [promised, promised, 0];
  for (const kind of peers) {
    total += kind.narrowRuns;
    waiting += kind.narrowWaiting;
    wide += kind.wideByPipeline.get(pipeline) ?? 0;
  }
  return wide < fewRuns && waiting < mostNewcomers && hasRoom({ total, waiting }, slots, msPerTask);
}
