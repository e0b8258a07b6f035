import type { ReactNode } from 'react';
import { useStore } from '../store.ts';
import { DiscardDialog } from './discard-dialog.tsx';
import { letterAction } from './letter-actions.tsx';
import { ReplayDialog } from './replay-dialog.tsx';

function close(): void {
  letterAction.set(null);
}

addEventListener('hashchange', close);

export function LetterActionDialog(): ReactNode {
  const action = useStore(letterAction);
  if (!action) return null;
  const Chosen = action.verb === 'replay' ? ReplayDialog : DiscardDialog;
  return <Chosen target={action.target} onClose={close} />;
}
