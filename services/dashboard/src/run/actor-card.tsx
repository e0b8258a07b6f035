import { isFinalState, lastName, parentPath } from '@spillway/protocol';
import type { ReactNode } from 'react';
import type { ActorView, RunView } from 'spillway';
import { duration, number } from '../format.ts';
import { notStarted } from '../tones.ts';
import { Card } from '../ui/card.tsx';
import { Facts } from '../ui/facts.tsx';
import { FailureDetails } from '../ui/failure.tsx';
import { StateBadge } from '../ui/state.tsx';
import { useNow } from '../ui/use-now.ts';
import { ActorLetters } from './actor-letters.tsx';
import { unitNames } from './actors.ts';

function ActorFacts({ actor }: { readonly actor: ActorView }): ReactNode {
  const now = useNow(!isFinalState(actor.state));
  const { kind, state, startedAt, endedAt = now, rowsIn, rowsOut, progress, timerAt } = actor;
  return (
    <Facts
      of={{
        Kind: unitNames[kind] ?? kind,
        Attempt: actor.attempt,
        Restarts: actor.restarts || undefined,
        Time: startedAt ? duration(endedAt - startedAt) : undefined,
        'Rows in': rowsIn && number(rowsIn),
        'Rows out': rowsOut && number(rowsOut),
        Progress: progress && `${number(progress.done)} of ${number(progress.total)}`,
        'Rows lost': progress?.lost ? number(progress.lost) : undefined,
        [state === 'waiting' ? 'Next retry in' : 'Times out in']: timerAt && duration(timerAt - now),
        'Waits for': actor.waitingFor,
        Worker: actor.worker,
      }}
    />
  );
}

interface ActorCardProps {
  readonly run: RunView;
  readonly path: string;
  /** Undefined for a node that has not started. */
  readonly actor: ActorView | undefined;
  readonly onSelect: (path: string) => void;
}

export function ActorCard({ run, path, actor, onSelect }: ActorCardProps): ReactNode {
  const parent = parentPath(path);
  const aside = (
    <>
      <StateBadge state={actor?.state ?? notStarted} />
      {parent && (
        <button className="chip" aria-label={`Go up to ${parent}`} onClick={() => onSelect(parent)}>
          ↑ {lastName(parent)}
        </button>
      )}
    </>
  );
  return (
    <Card title={<code>{path}</code>} aside={aside}>
      {actor ? <ActorFacts actor={actor} /> : <p className="muted">Nothing is recorded at this path in this run.</p>}
      {actor?.failure && actor.state === 'succeeded' && <h3>An earlier failure, since mended</h3>}
      {actor?.failure && <FailureDetails failure={actor.failure} isPast={actor.state === 'succeeded'} />}
      {actor && run.openLetters > 0 && <ActorLetters run={run} path={path} shownMessage={actor.failure?.message} />}
    </Card>
  );
}
