/**
 * Who goes next, in every line of a worker: for a slot, a thread, a rate limit's permit, or a worker of another pool.
 *
 * 1. Online runs go before durable ones: `isDurableTurn`.
 * 2. A higher priority goes before a lower one, and the groups of one priority take turns: `goesAhead`.
 * 3. The runs of a group take turns. One that has no slot goes before one that has, and a run that has begun
 *    before a new one: `nextRun`.
 * 4. Within a run, a later node goes before an earlier one: `nextStage`.
 *
 * Only a priority can keep others waiting for good. In the other cases, whatever has been passed over often enough goes next.
 */

import type { List, Linked } from './list.ts';

export const mostPasses = 7;
/** Up to this many runs share the slots as equals. More are a backlog, which is better finished than added to. */
export const fewRuns = 16;
/** The new runs have one turn between them in each round of those that have begun, and at least one in this many. */
const longestRound = 32;
/** So that runs which outnumber the slots do not spend their time on changing places. */
const shortestTurnMs = 100;

export interface KindTurns {
  /** The turns that online runs have had since the last durable one, and how many they may have. */
  readonly passes: number;
  readonly mostPasses: number;
  readonly durableSlots: number;
}

/** For when both kinds wait. `online` is the online run that would go. */
export function isDurableTurn(turns: KindTurns, online: { readonly slots: number }): boolean {
  if (turns.passes >= turns.mostPasses) return true;
  // Wide online runs may not take every slot.
  return turns.durableSlots === 0 && online.slots > 0;
}

/** Whether a group that joins the line, or has had its turn, goes ahead of `other`. */
export function goesAhead(group: { readonly priority: number }, other: { readonly priority: number }): boolean {
  return group.priority > other.priority;
}

/** The runs of one group that wait, each list in the order of their turns. */
export interface WaitingRuns<R extends Linked<R>> {
  /** Those that have not begun. */
  readonly fresh: List<R>;
  /** Those that have begun, and have no slot now. */
  readonly slotless: List<R>;
  /** Those that have slots, and want more. */
  readonly holding: List<R>;
  /** The run that began last, until it has had its `openingTurns`. */
  readonly opening: R | undefined;
  /** The turns since a fresh run had one. */
  readonly passes: number;
}

export function nextRun<R extends Linked<R>>(runs: WaitingRuns<R>): R | undefined {
  const { opening, fresh, slotless, holding, passes } = runs;
  if (opening) return opening;
  const begun = slotless.first ?? holding.first;
  if (!fresh.first || !begun) return begun ?? fresh.first;
  const begunRuns = slotless.size + holding.size;
  // A few wide runs never keep a new one waiting, or only for one turn if they have no slots themselves.
  if (slotless.size === 0 && begunRuns < fewRuns) return fresh.first;
  if (passes > 0 && begunRuns + fresh.size < fewRuns) return fresh.first;
  // A run that is finished before the next is begun answers sooner, and its rows are freed while that is cheap.
  return passes >= Math.min(begunRuns, longestRound) ? fresh.first : begun;
}

/** How many turns in a row a run has when it begins. In a backlog, a small fan-out is best started whole. */
export function openingTurns(waitingRuns: number): number {
  return waitingRuns > fewRuns ? 16 : 1;
}

/** `stages` are a run's waiting tasks by rank, the furthest downstream first. `passes` counts that one's turns in a row. */
export function nextStage<S extends { readonly oldest: number }>(stages: readonly S[], passes: number): S {
  if (passes < mostPasses) return stages[0] as S;
  return stages.reduce((best, stage) => (stage.oldest < best.oldest ? stage : best));
}

/** A chunk between two rows, on a worker with no slot for a run that has none and is next in line. */
export interface Contest {
  /** The slots of the chunk's run, and how long the chunk has had its own. */
  readonly slots: number;
  readonly heldMs: number;
  /** The runs with several tasks here, or with a chunk. */
  readonly wideRuns: number;
  /** The runs that wait with no slot, and the chunks that are already giving way to them. */
  readonly slotlessRuns: number;
  readonly givingWay: number;
}

/** Whether the chunk hands back its remaining rows, which then wait for their turn like any task. */
export function givesWay({ slots, heldMs, wideRuns, slotlessRuns, givingWay }: Contest): boolean {
  // In a backlog most of the slots that came free would go to other chunks.
  if (wideRuns >= fewRuns) return slots > 1 && givingWay === 0;
  if (givingWay >= slotlessRuns) return false;
  return slots > 1 || heldMs >= shortestTurnMs;
}

/** A run whose task has returned, and that has more to do. */
export interface Pause {
  readonly isWide: boolean;
  /** The wide runs that the task had to wait for. */
  readonly wideRunsMet: number;
  /** The slots that are being kept for other runs, and all of the worker's. */
  readonly kept: number;
  readonly slots: number;
}

/** Whether the run keeps its slot for a moment. If a wide run took it, each step would wait for one of that run's calls. */
export function keepsSlot({ isWide, wideRunsMet, kept, slots }: Pause): boolean {
  return !isWide && wideRunsMet > 0 && wideRunsMet < fewRuns && kept < slots / 8;
}
