import type { ReactNode } from 'react';
import { shapes, toneOf } from '../tones.ts';

interface StateProps {
  readonly state: string;
}

export function StateIcon({ state }: StateProps): ReactNode {
  const tone = toneOf(state);
  return (
    <svg className="state-icon" data-tone={tone} viewBox="0 0 12 12" aria-hidden>
      <path d={shapes[tone]} />
    </svg>
  );
}

export function StateBadge({ state }: StateProps): ReactNode {
  return (
    <span className="badge" data-tone={toneOf(state)}>
      <StateIcon state={state} />
      {state}
    </span>
  );
}
