import { CommanderError, type Command } from 'commander';
import { createProgram } from '../../services/cli/src/program.ts';
import type { Block } from './markdown.ts';

/** What a reader would paste from an `sh` block. */
export interface Line {
  readonly place: string;
  readonly text: string;
}

export function linesOf(blocks: readonly Block[]): Line[] {
  return blocks
    .filter(({ language }) => language === 'sh')
    .flatMap(({ page, line, code }) => code.split(/(?<!\\)\n/).map((text) => ({ place: `${page}:${line}`, text })))
    .filter(({ text }) => wordsOf(text).length > 0);
}

/** Without their quotes, and up to any comment. */
export function wordsOf(text: string): string[] {
  const words: string[] = text.replaceAll('\\\n', ' ').match(/#.*|(?:'[^']*'|"[^"]*"|[^\s'"])+/g) ?? [];
  return words.filter((word) => !word.startsWith('#')).map((word) => word.replace(/'([^']*)'|"([^"]*)"/g, '$1$2'));
}

/** The arguments of each `spillway` in a line. */
export function callsIn(text: string): string[][] {
  const words = wordsOf(text);
  return words.flatMap((word, at) => {
    if (word !== 'spillway') return [];
    const end = words.findIndex((other, index) => index > at && /^(\d?[<>]|[|&;])/.test(other));
    return [words.slice(at + 1, end < 0 ? undefined : end)];
  });
}

/** What the real definitions of the commands say is wrong with `args`. No command is carried out. */
export async function problemWith(args: readonly string[]): Promise<string | undefined> {
  const program = createProgram(() => {});
  const silence = (command: Command): void =>
    command.configureOutput({ writeOut() {}, writeErr() {} }).commands.forEach(silence);
  silence(program);
  program.hook('preAction', () => {
    throw new CommanderError(0, 'parsed', '');
  });
  return program.parseAsync(args, { from: 'user' }).then(
    () => 'no command was reached',
    (error: unknown) => (error instanceof CommanderError && error.exitCode === 0 ? undefined : String(error)),
  );
}
