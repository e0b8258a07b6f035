import type { ReactNode } from 'react';
import type { Overview } from 'spillway';
import { duration, number, sum } from '../format.ts';
import { hrefs } from '../route.ts';
import { StateIcon } from '../ui/state.tsx';

interface TileProps {
  readonly label: string;
  readonly value: string;
  readonly note: string;
  readonly href: string;
  /** The state whose icon it shows. */
  readonly state?: string | false;
}

function Tile({ label, value, note, href, state }: TileProps): ReactNode {
  return (
    <a className="card tile" href={href}>
      <span className="row muted">
        {state && <StateIcon state={state} />}
        {label}
      </span>
      <strong>{value}</strong>
      <span className="muted">{note}</span>
    </a>
  );
}

export function Totals({ overview: { activity, openLetters } }: { readonly overview: Overview }): ReactNode {
  const ended = sum(activity, (step) => step.succeeded + step.degraded + step.failed + step.cancelled);
  const { p50Ms, p99Ms = 0 } = activity.findLast((step) => step.p50Ms !== undefined) ?? {};
  const tileOf = (status: 'succeeded' | 'degraded' | 'failed', label: string): ReactNode => {
    const count = sum(activity, (step) => step[status]);
    const note = ended === 0 ? 'no run has ended' : `${number((100 * count) / ended)}% of ${number(ended)}`;
    return <Tile label={label} value={number(count)} note={note} href={hrefs.runs({ status })} state={status} />;
  };
  return (
    <div className="tiles">
      {tileOf('succeeded', 'Succeeded')}
      {tileOf('degraded', 'Degraded')}
      {tileOf('failed', 'Failed')}
      <Tile
        label="Latest median"
        value={p50Ms === undefined ? '–' : duration(p50Ms)}
        note={p50Ms === undefined ? 'no run has ended' : `p99 ${duration(p99Ms)}`}
        href={hrefs.runs()}
      />
      <Tile
        label="Open dead letters"
        value={number(openLetters)}
        note={openLetters > 0 ? 'to replay or discard' : 'nothing to replay'}
        href={hrefs.letters()}
      />
    </div>
  );
}
