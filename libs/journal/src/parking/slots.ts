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
  return placesOf(wakeAt).findLast(({ openAt }, level) => level === 0 || openAt > date) as Placement;
}

/** The slots that a wake may pass through, the narrowest first. */
export function placesOf(wakeAt: number): Placement[] {
  return widthsMs.map((widthMs, level) => {
    const stretch = Math.floor(wakeAt / widthMs);
    const slot = level * slotsPerLevel + (Math.abs(stretch) % slotsPerLevel);
    return { slot, openAt: level === 0 ? wakeAt : (stretch - 1) * widthMs };
  });
}

/** The log of a slot's wakes. */
export function wakeLog(slot: number): string {
  return `wakes/${slot}`;
}

/** The log of the batches whose wakes in that slot may no longer be needed. */
export function staleLog(slot: number): string {
  return `wakes/${slot}/stale`;
}
