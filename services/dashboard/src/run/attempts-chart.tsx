import type { ReactNode } from 'react';
import type { ActorEvent, RevisionInfo } from 'spillway';
import { duration } from '../format.ts';
import { toneOf } from '../tones.ts';
import { Empty } from '../ui/notices.tsx';
import { StateIcon } from '../ui/state.tsx';
import { useNow } from '../ui/use-now.ts';
import { lanesOf, type Lane } from './lanes.ts';

interface AttemptsChartProps {
  readonly revision: RevisionInfo;
  readonly events: readonly ActorEvent[];
  readonly selectedPath: string;
  readonly onSelect: (path: string) => void;
}

/** The journal leaves out a state that was over quickly. */
const legend = { queued: 'queued', running: 'running', waiting: 'waiting to retry' };

function describe({ state, attempt, failure, at, until }: Lane['spans'][number]): string {
  return [state, until > at && duration(until - at), attempt && `attempt ${attempt}`, failure?.message]
    .filter(Boolean)
    .join(' · ');
}

export function AttemptsChart({ revision, events, selectedPath, onSelect }: AttemptsChartProps): ReactNode {
  const now = useNow(revision.endedAt === undefined);
  const { startedAt, endedAt = now } = revision;
  const own = events.filter((event) => event.revision === revision.revision);
  const { lanes, hidden } = lanesOf(own, endedAt, selectedPath);
  const totalMs = Math.max(1, endedAt - startedAt);
  // Workers' clocks differ, so an event may seem to lie outside its revision.
  const percent = (ms: number): string => `${100 * Math.min(1, Math.max(0, ms / totalMs))}%`;
  if (lanes.length === 0) return <Empty>Nothing has started yet.</Empty>;

  return (
    <div className="lanes">
      <div className="lane lane-axis muted" aria-hidden>
        <span />
        <span>
          {[0, 0.5, 1].map((share) => (
            <span key={share}>{duration(share * totalMs)}</span>
          ))}
        </span>
      </div>
      {lanes.map(({ path, spans, last }) => (
        <button
          key={path}
          className="lane"
          aria-label={`${path}: ${last.state}`}
          aria-pressed={path === selectedPath}
          onClick={() => onSelect(path)}
        >
          <span className="lane-name">
            <StateIcon state={last.state} />
            <span>{path.slice(path.indexOf('/') + 1)}</span>
          </span>
          <span className="lane-track">
            {spans.map((span, at) => (
              <span
                key={at}
                className="lane-span"
                title={describe(span)}
                data-tone={toneOf(span.state)}
                style={{ left: percent(span.at - startedAt), width: percent(span.until - span.at) }}
              >
                {span.failure && <StateIcon state="failed" />}
              </span>
            ))}
          </span>
        </button>
      ))}
      <p className="row muted">
        {Object.entries(legend).map(([state, text]) => (
          <span key={state} className="legend">
            <span className="lane-span" data-tone={toneOf(state)} />
            {text}
          </span>
        ))}
        <span className="legend">
          <StateIcon state="failed" />a failure
        </span>
        {hidden > 0 && <span>Of many like actors, only some are shown.</span>}
      </p>
    </div>
  );
}
