import type { ReactNode } from 'react';
import { number } from '../format.ts';

/** A step's input can be millions of rows, which would freeze the page. */
const mostCharacters = 50_000;

export function Code({ label, text }: { readonly label: string; readonly text: string }): ReactNode {
  return (
    <pre role="group" aria-label={label} tabIndex={0}>
      {text.slice(0, mostCharacters)}
      {text.length > mostCharacters && `\n… and ${number(text.length - mostCharacters)} more characters`}
    </pre>
  );
}
