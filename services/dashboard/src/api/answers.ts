import type { DeadLetter, FinalStatus, RunOutcome } from 'spillway';

/** A letter in a list, where a long input gives way to a preview. To edit one, get it by its id. */
export interface ListedLetter extends Omit<DeadLetter, 'input'> {
  readonly input?: unknown;
  readonly inputPreview?: string;
  readonly failuresLeftOut?: number;
}

export interface Replayed {
  /** If there are too many runs to list, those that need attention. */
  readonly items: readonly RunOutcome[];
  readonly counts: Readonly<Partial<Record<FinalStatus, number>>>;
  readonly leftOut?: number;
}
