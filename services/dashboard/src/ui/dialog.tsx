import { useId, useLayoutEffect, useRef, type ReactNode } from 'react';

interface DialogProps {
  readonly title: string;
  readonly onClose: () => void;
  /** Buttons, after the one that closes it. */
  readonly actions?: ReactNode;
  readonly children: ReactNode;
}

/** The browser's modal dialog, which holds the focus, closes on Escape, and gives the focus back. */
export function Dialog({ title, onClose, actions, children }: DialogProps): ReactNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();
  useLayoutEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog ref={dialog} aria-labelledby={id} onClose={onClose}>
      <h2 id={id}>{title}</h2>
      <div className="stack">{children}</div>
      <div className="row dialog-actions">
        <button onClick={() => dialog.current?.close()}>Close</button>
        {actions}
      </div>
    </dialog>
  );
}
