// The columns of a sheet of letters: three of its own, and then those of the inputs.
import { isRow } from '@spillway/values';
import { cellFor } from './cell-text.ts';

export const idHeader = 'letter';
export const ownHeaders: readonly string[] = [idHeader, 'node', 'cause'];
/** Of the one column of an input that is not a row. */
export const wholeHeader = 'input';

/** A header as it is compared, where a spreadsheet or its user may have changed its case or its spaces. */
export function folded(header: string): string {
  return header.normalize().trim().toLowerCase();
}

/** A column's name, with `input.` before it if it is one of the sheet's own, or a spreadsheet would change it. */
export function headerFor(name: string): string {
  const cell = cellFor(name);
  const isTaken = ownHeaders.includes(folded(name)) || /^input($|\.)/.test(folded(name));
  return isTaken || cell !== name ? `${wholeHeader}.${cell.replace(/^'/, '')}` : name;
}

/** Whether the input has a cell for each of its fields, and not one for the whole. */
export function hasColumns(input: unknown): input is Record<string, unknown> {
  return isRow(input) && Object.keys(input).length > 0;
}

/** A value of an input, with the name of its field if it is not the whole. */
export interface Part {
  readonly name: string | undefined;
  readonly value: unknown;
}

/** Remembers the headers, since rows repeat their names. */
export function partTaker(): (input: unknown) => Map<string, Part> {
  const headers = new Map<string, string>();
  return (input) => {
    const parts = new Map<string, Part>();
    if (!hasColumns(input)) return parts.set(wholeHeader, { name: undefined, value: input });
    for (const [name, value] of Object.entries(input)) {
      if (!headers.has(name)) headers.set(name, headerFor(name));
      parts.set(headers.get(name) as string, { name, value });
    }
    return parts;
  };
}
