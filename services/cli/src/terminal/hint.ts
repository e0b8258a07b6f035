import { commandLine, type GlobalOptions } from '../connection.ts';
import { note } from './streams.ts';

/** Says on stderr which command to type next. A program that asked for JSON needs no advice. */
export function hint(purpose: string, words: readonly string[], options: GlobalOptions): void {
  if (!options.json) note(`${purpose}: ${commandLine(words, options)}`);
}
