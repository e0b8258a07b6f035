import { isFinalState } from '@spillway/history';
import { useState, type ReactNode } from 'react';
import type { RunView } from 'spillway';
import { useMutation } from '@tanstack/react-query';
import { requestJson } from '../api/request.ts';
import { counted, moment } from '../format.ts';
import { LetterActions } from '../letters/letter-actions.tsx';
import { hrefs } from '../route.ts';
import { ConfirmDialog } from '../ui/confirm-dialog.tsx';
import { PageHeader } from '../ui/page-header.tsx';
import { StateBadge } from '../ui/state.tsx';
import { ErrorNotice } from '../ui/notices.tsx';

export function RunHeader({ run }: { readonly run: RunView }): ReactNode {
  const { id, pipeline, status, revision, submittedAt, startAt, key, parent, openLetters } = run;
  const [isCancelling, setCancelling] = useState(false);
  const hasEnded = isFinalState(status);
  const control = useMutation({
    mutationFn: (verb: 'pause' | 'resume') => requestJson(`/runs/${id}/${verb}`, { body: {} }),
  });
  const isPausing = run.state === 'pausing';
  const detail = (
    <>
      <span role="status" aria-label="Run status">
        <StateBadge state={status} />
      </span>
      <span className="muted">
        <code>{id}</code> · revision {revision} · submitted {moment(submittedAt)}
        {startAt !== undefined && ` · start time ${moment(startAt)}`}
        {key !== undefined && ` · key ${key}`}
      </span>
      {parent && <a href={hrefs.run(parent)}>Parent run</a>}
    </>
  );
  return (
    <>
      <PageHeader title={pipeline} detail={detail}>
        {openLetters > 0 && <a href={hrefs.letters({ run: id })}>{counted(openLetters, 'open dead letter')}</a>}
        {openLetters > 0 && hasEnded && (
          <LetterActions
            target={{ filter: { run: id }, count: openLetters }}
            replayLabel="Replay all"
            discardLabel="Discard all"
          />
        )}
        {(status === 'pending' || status === 'running') && (
          <button disabled={isPausing || control.isPending} onClick={() => control.mutate('pause')}>
            {isPausing ? 'Pausing…' : 'Pause'}
          </button>
        )}
        {(status === 'paused' || status === 'cancelled' || status === 'failed') && (
          <button disabled={control.isPending} onClick={() => control.mutate('resume')}>
            Resume
          </button>
        )}
        {!hasEnded && <button onClick={() => setCancelling(true)}>Cancel run…</button>}
      </PageHeader>
      {control.error && <ErrorNotice error={control.error} />}
      {run.waitingFor && (
        <p className="notice" data-tone="warn">
          This run waits for {run.waitingFor}.
        </p>
      )}
      {isCancelling && (
        <ConfirmDialog
          title="Cancel this run?"
          verb="Cancel run"
          act={() => requestJson(`/runs/${id}/cancel`, { body: {} })}
          onClose={() => setCancelling(false)}
        >
          <p>
            Its running handlers are aborted, and nothing more starts. What it has finished is kept, and it can be
            resumed for as long as the run is kept.
          </p>
        </ConfirmDialog>
      )}
    </>
  );
}
