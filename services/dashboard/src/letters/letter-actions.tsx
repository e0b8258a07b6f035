import type { ReactNode } from 'react';
import type { DeadLetter } from 'spillway';
import type { Query } from '../query-string.ts';
import { Store } from '../store.ts';

/** One letter, whose input can be edited, or all the open ones that match a filter. */
export type Target = { readonly letter: DeadLetter } | { readonly filter: Query; readonly count: number };

/** Kept above the pages, since a replay removes the very button that asked for it. */
export const letterAction = new Store<{ readonly verb: 'replay' | 'discard'; readonly target: Target } | null>(null);

export function scopeOf(target: Target, when: string): string {
  if ('letter' in target) return `${target.letter.path}, in run ${target.letter.runId}.`;
  const terms = Object.entries(target.filter).flatMap(([name, value]) => (value ? [`${name} ${String(value)}`] : []));
  return `Every letter that is open ${when}${terms.length > 0 ? `, with ${terms.join(', ')}` : ''}.`;
}

interface LetterActionsProps {
  readonly target: Target;
  readonly replayLabel: string;
  readonly discardLabel?: string;
  readonly isPrimary?: boolean;
}

export function LetterActions({
  target,
  replayLabel,
  discardLabel = 'Discard',
  isPrimary,
}: LetterActionsProps): ReactNode {
  return (
    <div className="row actions">
      <button
        className={isPrimary ? 'primary' : undefined}
        onClick={() => letterAction.set({ verb: 'replay', target })}
      >
        {replayLabel}…
      </button>
      <button onClick={() => letterAction.set({ verb: 'discard', target })}>{discardLabel}…</button>
    </div>
  );
}
