import { isFinalState } from '@spillway/history';
import type { ActorView, NodeInfo } from 'spillway';
import { isInputOpen } from './stages.ts';

/** Keeps each node's pace from one look at a run to the next. */
export class Paces {
  private readonly paces = new Map<string, { at: number; done: number; latest: number; perMs: number }>();

  /** In rows a millisecond; 0 until it is known. A resumed node begins part-way, which does not count. */
  of({ path, progress }: ActorView, now: number): number {
    if (!progress) return 0;
    const { done } = progress;
    let pace = this.paces.get(path);
    // Its count also starts again when another worker takes it over.
    if (!pace || done < pace.latest) this.paces.set(path, (pace = { at: now, done, latest: done, perMs: 0 }));
    // Rows are counted in bursts, so a rate taken between two of them would be too low.
    if (done !== pace.latest) pace.perMs = (done - pace.done) / (now - pace.at);
    pace.latest = done;
    return pace.perMs;
  }
}

export interface TimeLeft {
  readonly ms: number;
  /** Set if some stage has not begun, or cannot be foreseen. */
  readonly isLeast: boolean;
}

/** Stages that are at work overlap, so the job takes as long as the slowest of them. Undefined if none can be foreseen. */
export function timeLeft(
  stages: readonly ActorView[],
  nodes: readonly Pick<NodeInfo, 'key' | 'reads'>[],
  paceOf: (stage: ActorView) => number,
): TimeLeft | undefined {
  /** How many rows it will have had in the end. One whose rows still arrive gets the same share of those to come. */
  const totalOf = (stage: ActorView): number | undefined => {
    if (!stage.progress || !isInputOpen(stage)) return stage.progress?.total;
    const reads = nodes.find(({ key }) => key === stage.path)?.reads ?? [];
    const before = stages.find(({ path, state }) => reads.includes(path) && !isFinalState(state));
    const total = before?.progress?.done ? totalOf(before) : undefined;
    return total && (stage.progress.total * total) / (before?.progress?.done as number);
  };
  const known: number[] = [];
  let isLeast = false;
  for (const stage of stages.filter(({ state }) => !isFinalState(state))) {
    const [total, perMs] = [totalOf(stage), paceOf(stage)];
    if (total !== undefined && perMs > 0) known.push((total - (stage.progress?.done ?? 0)) / perMs);
    else isLeast = true;
  }
  return known.length > 0 ? { ms: Math.max(...known), isLeast } : undefined;
}
