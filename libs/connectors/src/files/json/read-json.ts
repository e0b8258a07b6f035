import { TextDecoder } from 'node:util';
import { UsageError } from '@spillway/protocol';
import { Tokenizer, TokenParser } from '@streamparser/json';
import { numberFrom } from '../numbers.ts';
import type { ReadOptions } from '../options.ts';
import { problemAt } from '../problems.ts';
import { readText } from '../text.ts';
import { syntaxProblem } from './syntax-problem.ts';

class ExactTokenizer extends Tokenizer {
  constructor() {
    super();
    // Its own decoder takes a U+FEFF inside a string for a byte-order mark, and drops it.
    const { bufferedString } = this as unknown as { bufferedString: { decoder: TextDecoder } };
    bufferedString.decoder = new TextDecoder('utf-8', { fatal: true, ignoreBOM: true });
  }

  protected override parseNumber(numeral: string): number {
    return numberFrom(numeral) as number;
  }
}

interface Parser {
  /** Whether the top-level value is complete. */
  readonly ended: boolean;
  write(text: string): void;
  end(): void;
}

function createParser(part: 'items' | 'whole', onValue: (value: unknown) => void): Parser {
  const tokenizer = new ExactTokenizer();
  const parser = new TokenParser({ paths: [part === 'items' ? '$.*' : '$'], keepStack: false });
  tokenizer.onToken = (token) => parser.write(token);
  parser.onValue = ({ value }) => onValue(value);
  return {
    get ended() {
      return parser.isEnded;
    },
    write: (text) => tokenizer.write(text),
    end() {
      tokenizer.end();
      if (!parser.isEnded) throw new SyntaxError('The text ends early.');
    },
  };
}

export async function holdsArray(path: string, options: ReadOptions): Promise<boolean> {
  for await (const text of readText(path, options.encoding)) {
    const start = text.trimStart();
    if (start) return start.startsWith('[');
  }
  throw new UsageError(`${path}: the file is empty, which is not JSON. Write [] for no rows.`);
}

/** Streams the items of the top-level array, or gives the whole value as the only one. */
export async function* readJson(
  path: string,
  options: ReadOptions,
  part: 'items' | 'whole',
): AsyncGenerator<unknown[]> {
  const isWanted = part === 'whole' || (await holdsArray(path, options));
  const values: unknown[] = [];
  // The wrong kind of file is parsed all the same, since a syntax error is the better explanation.
  const parser = createParser(part, (value) => isWanted && values.push(value));
  try {
    for await (const text of readText(path, options.encoding)) {
      parser.write(text);
      if (values.length > 0) yield values.splice(0);
    }
    parser.end();
  } catch (error) {
    throw error instanceof UsageError ? error : ((await findSyntaxError(path, options)) ?? error);
  }
  if (!isWanted)
    throw problemAt(path, 1, 'the top level is not an array of rows. Put the rows in [ ], or use readInput.');
  if (values.length > 0) yield values;
}

/** The parser knows no lines, so a file that failed is fed to it again in small steps. */
async function findSyntaxError(path: string, options: ReadOptions): Promise<UsageError | undefined> {
  const parser = createParser('items', () => {});
  let line = 1;
  let recent = '';
  for await (const text of readText(path, options.encoding)) {
    for (const step of text.split(/(?<=[\n,])/)) {
      const wasEnded = parser.ended;
      try {
        parser.write(step);
      } catch {
        const fix = wasEnded
          ? 'Remove what follows the first value, or set format to jsonl if each line is a row.'
          : 'Look for a missing comma, quote or bracket here or just before.';
        return problemAt(path, line, syntaxProblem(recent + step, fix));
      }
      if (step.trim()) recent = step.slice(-60);
      if (step.endsWith('\n')) line++;
    }
  }
  try {
    parser.end();
    return undefined;
  } catch {
    return problemAt(path, line, 'the file ends in the middle of a value. If it was cut short, export it again.');
  }
}
