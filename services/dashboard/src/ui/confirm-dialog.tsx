import { useMutation } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import { Dialog } from './dialog.tsx';
import { ErrorNotice } from './notices.tsx';

interface ConfirmDialogProps {
  readonly title: string;
  readonly verb: string;
  /** Undefined while there is nothing to confirm yet. */
  readonly act: (() => Promise<unknown>) | undefined;
  readonly onClose: () => void;
  readonly children: ReactNode;
}

/** Asks before something that cannot be undone. */
export function ConfirmDialog({ title, verb, act, onClose, children }: ConfirmDialogProps): ReactNode {
  const action = useMutation({ mutationFn: act });
  const confirm = (
    <button
      className="danger"
      disabled={!act || action.isPending}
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
