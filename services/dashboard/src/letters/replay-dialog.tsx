import { useMutation } from '@tanstack/react-query';
import { useMemo, useState, type ReactNode } from 'react';
import type { Replayed } from '../api/answers.ts';
import { requestJson } from '../api/request.ts';
import { counted, json } from '../format.ts';
import { Dialog } from '../ui/dialog.tsx';
import { ErrorNotice } from '../ui/notices.tsx';
import { scopeOf, type Target } from './letter-actions.tsx';
import { Outcomes, Plans } from './replay-outcomes.tsx';
import { replayOptionsOf, selectionOf, type ReplayForm } from './replay-request.ts';

/** A text area of more than this freezes the page. */
const mostEditableCharacters = 500_000;

const switches = [
  ['rerunSteps', 'Rerun steps that had succeeded, and have no onReplay'],
  ['freshKeys', 'Give handlers new idempotency keys'],
] as const;

interface ReplayDialogProps {
  readonly target: Target;
  readonly onClose: () => void;
}

export function ReplayDialog({ target, onClose }: ReplayDialogProps): ReactNode {
  const original = 'letter' in target ? target.letter.input : undefined;
  const originalText = useMemo(() => json(original), [original]);
  const [form, setForm] = useState<ReplayForm>({ params: '', rerunSteps: false, freshKeys: false });
  const replay = useMutation({
    mutationFn: (dryRun: boolean) =>
      requestJson<Replayed>('/letters/replay', {
        body: { ...selectionOf(target), ...replayOptionsOf(form, original), dryRun },
      }),
  });
  const name = 'letter' in target ? 'this dead letter' : counted(target.count, 'dead letter');
  const isDryRun = replay.variables === true;
  const isDone = replay.isSuccess && !isDryRun;
  const isEdited = (form.input ?? originalText) !== originalText;

  // A plan is only true of the form that it was made from.
  const change = (fields: Partial<ReplayForm>): void => {
    setForm({ ...form, ...fields });
    replay.reset();
  };
  // Not `disabled`, which would drop the keyboard's focus.
  const buttonProps = (dryRun: boolean): object => ({
    'aria-disabled': replay.isPending,
    onClick: () => replay.isPending || replay.mutate(dryRun),
  });
  const actions = !isDone && (
    <>
      <button {...buttonProps(true)}>Dry run</button>
      <button className="primary" {...buttonProps(false)}>
        Replay
      </button>
    </>
  );

  return (
    <Dialog title={`Replay ${name}`} onClose={onClose} actions={actions}>
      <p className="muted">{scopeOf(target, 'when you confirm')}</p>
      <fieldset className="stack" disabled={replay.isPending} hidden={isDone}>
        {'letter' in target && originalText.length > mostEditableCharacters && (
          <p className="muted">The input is too large to edit here, and is replayed as it is stored.</p>
        )}
        {'letter' in target && originalText.length <= mostEditableCharacters && (
          <div className="stack tight">
            <label className="field">
              Input
              <textarea
                rows={12}
                spellCheck={false}
                value={form.input ?? originalText}
                onChange={(event) => change({ input: event.target.value })}
              />
            </label>
            <p className="row muted">
              {isEdited ? 'Edited: values keep their types.' : 'Unedited: the stored input is used.'}
              {isEdited && <button onClick={() => change({ input: undefined })}>Undo edits</button>}
            </p>
          </div>
        )}
        <label className="field">
          Params to lay over the run's, as JSON
          <input
            className="code"
            placeholder='Such as { "budget_ms": 5000 }'
            value={form.params}
            onChange={(event) => change({ params: event.target.value })}
          />
        </label>
        {switches.map(([name, label]) => (
          <label key={name} className="check">
            <input
              type="checkbox"
              checked={form[name]}
              onChange={(event) => change({ [name]: event.target.checked })}
            />
            {label}
          </label>
        ))}
      </fieldset>
      {replay.error && <ErrorNotice error={replay.error} />}
      <div role="status" className="stack tight">
        {replay.isPending && (
          <p className="muted">{isDryRun ? 'Planning…' : 'Replaying… It goes on if you close this.'}</p>
        )}
        {replay.data?.items.length === 0 && <p>No open letter matches any more.</p>}
        {!!replay.data?.items.length && (isDryRun ? <Plans {...replay.data} /> : <Outcomes {...replay.data} />)}
      </div>
    </Dialog>
  );
}
