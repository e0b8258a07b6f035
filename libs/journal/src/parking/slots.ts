/**
 * Wakes are kept in a hierarchical timing wheel: a fixed set of logs, called slots, each for one stretch of time. A wake that is
 * far off goes in a wide slot. That is opened well before its stretch begins, and its wakes move on to narrower ones.
 */
const widthsMs = Array.from({ length: 8 }, (_, level) => 1024 * 16 ** level);
/** A slot is used again after this many stretches, so it may hold wakes of different turns of the wheel. */
const slotsPerLevel = 64;

export const allSlots: readonly number[] = Array.from({ length: widthsMs.length * slotsPerLevel }, (_, slot) => slot);

export interface Placement {
  /** Narrower slots have lower numbers. */
  readonly slot: number;
  /** The date by which the slot must be opened. */
  readonly openAt: number;
}

/** Where a wake belongs on the given date: in the widest slot that need not be opened yet. */
export function placeOf(wakeAt: number, date: number): Placement {
  let level = widthsMs.length - 1;
  while (level > 0 && openAtOf(wakeAt, level) <= date) level--;
  return { slot: slotOf(wakeAt, level), openAt: openAtOf(wakeAt, level) };
}

/** The slots that a wake may pass through. */
export function slotsOf(wakeAt: number): number[] {
  return widthsMs.map((_, level) => slotOf(wakeAt, level));
}

function slotOf(wakeAt: number, level: number): number {
  return level * slotsPerLevel + (Math.abs(Math.floor(wakeAt / (widthsMs[level] as number))) % slotsPerLevel);
}

/** A wide slot is opened a whole stretch early, which leaves time to move any number of wakes. */
function openAtOf(wakeAt: number, level: number): number {
  const widthMs = widthsMs[level] as number;
  return level === 0 ? wakeAt : (Math.floor(wakeAt / widthMs) - 1) * widthMs;
}

/** The log of a slot's wakes. */
export function wakeLog(slot: number): string {
  return `wakes/${slot}`;
}

/** The log of the batches whose wakes in that slot may no longer be needed. */
export function staleLog(slot: number): string {
  return `wakes/${slot}/stale`;
}
