import { isAsyncIterable } from '@spillway/values';
import type { LetterFilter, Runtime } from 'spillway';
import { parseColumns, withEdits } from 'spillway/connectors';
import type { InputOptions } from './input.ts';

/** A letter's input is one value, so a file of rows is loaded. */
export async function whole(input: unknown): Promise<unknown> {
  if (!isAsyncIterable(input)) return input;
  const rows: unknown[] = [];
  for await (const row of input) rows.push(row);
  return rows;
}

/** `edit` with the types of the input that it replaces, but for the columns that `--columns` has given theirs. */
export async function editedInput(
  { deadLetters }: Runtime,
  selection: string[] | LetterFilter,
  edit: unknown,
  { columns }: InputOptions,
): Promise<unknown> {
  // The first will do, since an edit of several letters is refused.
  const letter = Array.isArray(selection)
    ? await deadLetters.get(selection[0] ?? '')
    : (await deadLetters.list({ ...selection, limit: 1 })).items[0];
  const input = withEdits(letter?.input, edit);
  if (columns === undefined) return input;
  const declared = parseColumns(columns);
  const asDeclared = (row: unknown, given: unknown): unknown => {
    if (row?.constructor !== Object) return row;
    return {
      ...row,
      ...Object.fromEntries(Object.entries(given as object).filter(([name]) => Object.hasOwn(declared, name))),
    };
  };
  return Array.isArray(input)
    ? input.map((row, at) => asDeclared(row, (edit as unknown[])[at]))
    : asDeclared(input, edit);
}
