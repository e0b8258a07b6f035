import { isFinalState, lastName, parentPath } from '@spillway/history';
import type { ReactNode } from 'react';
import type { ActorView, Failure, RunView } from 'spillway';
import { duration, number } from '../format.ts';
import { notStarted, withFailedRows } from '../tones.ts';
import { Card } from '../ui/card.tsx';
import { Facts } from '../ui/facts.tsx';
import { FailureDetails } from '../ui/failure.tsx';
import { StateBadge } from '../ui/state.tsx';
import { useNow } from '../ui/use-now.ts';
import { ActorLetters } from './actor-letters.tsx';
import { shownUnitsOf, unitNames } from './actors.ts';

function ActorFacts({ actor }: { readonly actor: ActorView }): ReactNode {
  const now = useNow(!isFinalState(actor.state) && actor.state !== 'paused');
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
        'From the cache': actor.cacheHits && number(actor.cacheHits),
        Progress: progress && `${number(progress.done)} of ${number(progress.total)}`,
        'Rows lost': progress?.lost ? number(progress.lost) : undefined,
        [state === 'waiting' ? 'Next retry in' : 'Times out in']: timerAt && duration(timerAt - now),
        'Waits for': actor.waitingFor,
        Worker: actor.worker,
      }}
    />
  );
}

/** Rows are not actors, so their failures are kept by their chunks. */
function rowFailureIn(actor: ActorView): Failure | undefined {
  if (actor.state === 'failed') return undefined;
  return actor.kind === 'chunk'
    ? actor.failure
    : shownUnitsOf(actor).find(({ state }) => state === withFailedRows)?.failure;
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
  const rowFailure = actor && rowFailureIn(actor);
  const failure = rowFailure ?? actor?.failure;
  const isMended = !rowFailure && failure !== undefined && actor?.state === 'succeeded';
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
      {isMended && <h3>An earlier failure, since mended</h3>}
      {rowFailure && <h3>A row that failed</h3>}
      {failure && <FailureDetails failure={failure} isPast={isMended} />}
      {actor && run.openLetters > 0 && <ActorLetters run={run} path={path} shownMessage={failure?.message} />}
    </Card>
  );
}
