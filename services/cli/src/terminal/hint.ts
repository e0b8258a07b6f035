import { commandLine, repeatedFlag, type GlobalOptions } from '../connection.ts';
import { note } from './streams.ts';

/** Says on stderr which command to type next. A program that asked for JSON needs no advice. */
export function hint(purpose: string, words: readonly string[], options: GlobalOptions): void {
  if (!options.json) note(`${purpose}: ${commandLine(words, options)}`);
}

/** The command that goes on with a run. On a cluster, the workers have its code. */
export function resumeWords(
  id: string,
  options: GlobalOptions & { module?: readonly string[]; output?: string },
): string[] {
  const { module = options.nats ? [] : ['MODULE'], output } = options;
  return ['resume', id, ...repeatedFlag('--module', module), ...(output === undefined ? [] : ['--output', output])];
}
