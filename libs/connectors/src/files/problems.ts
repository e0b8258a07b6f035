import { getSystemErrorMap } from 'node:util';
import { UsageError } from '@spillway/base';

export function problemAt(path: string, line: number, message: string): UsageError {
  return new UsageError(`${path}, line ${line}: ${message}`);
}

/** Declared columns that a file lacks. Among several files, that is no fault if another has them. */
export class MissingColumns extends UsageError {
  readonly names: readonly string[];

  constructor(message: string, names: readonly string[]) {
    super(message);
    this.names = names;
  }
}

/** A value's text, short and safe to print on a terminal. */
export function quoted(text: string): string {
  return JSON.stringify(text.length > 60 ? `${text.slice(0, 60)}…` : text);
}

/** The system's own words for a failed call, without the temporary path that Node adds. */
export function reasonOf(error: unknown): string {
  const { errno, message } = error as NodeJS.ErrnoException;
  return getSystemErrorMap().get(errno ?? 0)?.[1] ?? message;
}

export function unreadable(path: string, cause: unknown): UsageError {
  return new UsageError(`${path} cannot be read: ${reasonOf(cause)}. Name a readable file.`, { cause });
}

/** A value that the output cannot hold. The writer that catches it adds the place. */
export class UnwritableValue extends UsageError {}

export function atRow(error: unknown, path: string, row: number, column?: string): unknown {
  if (!(error instanceof UnwritableValue)) return error;
  return new UsageError(
    `${path}, row ${row}${column === undefined ? '' : `, column ${quoted(column)}`}: ${error.message}`,
  );
}

/** UTF-8 has no spelling for half a surrogate pair, and encoders replace it without a word. */
export function checkWellFormed(text: string): void {
  if (text.isWellFormed()) return;
  throw new UnwritableValue(
    `${quoted(text)} holds half a character, as slicing an emoji leaves. Call toWellFormed() on it, or write JSON Lines.`,
  );
}
