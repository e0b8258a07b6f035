import { useMutation } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import { requestJson } from '../api/request.ts';
import { Dialog } from './dialog.tsx';
import { ErrorNotice } from './notices.tsx';

interface ConfirmDialogProps {
  readonly title: string;
  readonly verb: string;
  /** What to POST once it is confirmed. */
  readonly path: string;
  readonly body: object;
  readonly onClose: () => void;
  readonly children: ReactNode;
}

/** Asks before something that cannot be undone. */
export function ConfirmDialog({ title, verb, path, body, onClose, children }: ConfirmDialogProps): ReactNode {
  const action = useMutation({ mutationFn: () => requestJson(path, { body }) });
  const confirm = (
    <button
      className="danger"
      disabled={action.isPending}
      onClick={() => action.mutate(undefined, { onSuccess: onClose })}
    >
      {verb}
    </button>
  );
  return (
    <Dialog title={title} onClose={onClose} actions={confirm}>
      {children}
      {action.error && <ErrorNotice error={action.error} />}
    </Dialog>
  );
}
