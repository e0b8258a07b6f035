import type { ReactNode } from 'react';
import { useStore } from '../store.ts';
import { ConfirmDialog } from '../ui/confirm-dialog.tsx';
import { letterAction, nameOf, scopeOf, selectionOf } from './letter-actions.tsx';
import { ReplayDialog } from './replay-dialog.tsx';

function close(): void {
  letterAction.set(null);
}

addEventListener('hashchange', close);

export function LetterActionDialog(): ReactNode {
  const action = useStore(letterAction);
  if (!action) return null;
  const { verb, target } = action;
  if (verb === 'replay') return <ReplayDialog target={target} onClose={close} />;
  return (
    <ConfirmDialog
      title={`Discard ${nameOf(target)}?`}
      verb="Discard"
      path="/letters/discard"
      body={selectionOf(target)}
      onClose={close}
    >
      <p className="muted">{scopeOf(target)}</p>
      <p>The lost work stays lost, and can never be replayed.</p>
    </ConfirmDialog>
  );
}
