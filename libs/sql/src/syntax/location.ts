import { DefinitionError } from '@spillway/base';
import stringWidth from 'string-width';

export interface SqlFile {
  /** As messages show it. */
  readonly name: string;
  readonly text: string;
}

export interface SourceLocation {
  readonly file: SqlFile;
  readonly offset: number;
}

/** Characters shown on each side of the caret. */
const reach = 80;
const lineStarts = new WeakMap<SqlFile, number[]>();

function lineOf({ file, offset }: SourceLocation): { line: number; start: number } {
  let starts = lineStarts.get(file);
  if (!starts) {
    starts = [0, ...Array.from(file.text.matchAll(/\r\n?|\n/g), (match) => match.index + match[0].length)];
    lineStarts.set(file, starts);
  }
  const index = starts.findLastIndex((start) => start <= offset);
  return { line: index + 1, start: starts[index] ?? 0 };
}

/** Such as `recommend.sql:12`. */
export function originOf(location: SourceLocation): string {
  return `${location.file.name}:${lineOf(location).line}`;
}

function printable(text: string): string {
  return text.toWellFormed().replace(/[\p{Cc}\p{Zl}\p{Zp}]/gu, ' ');
}

/** A `DefinitionError` whose message has the file, line and column, the problem, and the line with a caret under it. */
export function errorAt(location: SourceLocation, problem: string): DefinitionError {
  const { file, offset } = location;
  const { line, start } = lineOf(location);
  const column = Array.from(file.text.slice(start, offset)).length + 1;
  const isCut = offset - start > reach;
  const before = (isCut ? '…' : '') + printable(file.text.slice(isCut ? offset - reach : start, offset));
  const after = printable(file.text.slice(offset, offset + reach).replace(/[\r\n][^]*/, ''));
  const caret = `${' '.repeat(stringWidth(before))}^`;
  return new DefinitionError(`${file.name}:${line}:${column}: ${printable(problem)}\n  ${before}${after}\n  ${caret}`);
}

/** Gives whatever `work` throws this place. */
export function locating<T>(location: SourceLocation, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw errorAt(location, error instanceof Error ? error.message : String(error));
  }
}
