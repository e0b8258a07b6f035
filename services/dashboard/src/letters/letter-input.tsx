import { useMemo, type ReactNode } from 'react';
import type { DeadLetter } from 'spillway';
import { json } from '../format.ts';
import { Code } from '../ui/code.tsx';
import { LetterActions } from './letter-actions.tsx';

export function LetterInput({ letter }: { readonly letter: DeadLetter }): ReactNode {
  const text = useMemo(() => json(letter.input) || 'undefined', [letter.input]);
  return (
    <>
      <Code label={`Input of ${letter.id}`} text={text} />
      {letter.state === 'open' && <LetterActions target={{ letter }} replayLabel="Edit and replay" isPrimary />}
    </>
  );
}
