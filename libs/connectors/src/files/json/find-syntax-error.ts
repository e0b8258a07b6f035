import type { UsageError } from '@spillway/base';
import { Tokenizer, TokenParser } from '@streamparser/json';
import type { InputFile } from '../input-file.ts';
import type { ReadOptions } from '../options.ts';
import { problemAt } from '../problems.ts';
import { readText } from '../text.ts';
import { syntaxProblem } from './syntax-problem.ts';

/** `JSON.parse` names no line, so a file that failed is fed in small steps to a parser that streams. */
export async function findSyntaxError(file: InputFile, options: ReadOptions): Promise<UsageError | undefined> {
  const tokenizer = new Tokenizer();
  const parser = new TokenParser({ paths: [], keepStack: false });
  tokenizer.onToken = (token) => parser.write(token);
  parser.onValue = () => {};
  let line = 1;
  let recent = '';
  for await (const text of readText(file, options.encoding)) {
    for (const step of text.split(/(?<=[\n,])/)) {
      const wasEnded = parser.isEnded;
      try {
        tokenizer.write(step);
      } catch {
        const fix = wasEnded
          ? 'Remove what follows the first value, or set format to jsonl if each line is a row.'
          : 'Look for a missing comma, quote or bracket here or just before.';
        return problemAt(file.name, line, syntaxProblem(recent + step, fix));
      }
      if (step.trim()) recent = step.slice(-60);
      if (step.endsWith('\n')) line++;
    }
  }
  const cutShort = problemAt(
    file.name,
    line,
    'the file ends in the middle of a value. If it was cut short, export it again.',
  );
  try {
    tokenizer.end();
  } catch {
    return cutShort;
  }
  return parser.isEnded ? undefined : cutShort;
}
