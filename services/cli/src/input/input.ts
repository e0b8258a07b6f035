import { createReadStream, createWriteStream, mkdtempSync, rmSync } from 'node:fs';
import { mkdtemp, stat } from 'node:fs/promises';
import { constants, tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import type { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { UsageError } from '@spillway/base';
import { isAsyncIterable, tablesIn, tableStream } from '@spillway/values';
import { listFiles, parseColumns, readInput, type Paths, type ReadOptions } from 'spillway/connectors';
import { withFlags } from './reading-flags.ts';
import { note } from '../terminal/streams.ts';

export interface InputOptions extends Omit<ReadOptions, 'columns'> {
  readonly input?: readonly string[];
  readonly columns?: string;
}

/** The files that `--input` names, with `-` for stdin. A command lists them once, so that all its parts see the same. */
export async function inputFilesOf({ input = [], format }: InputOptions): Promise<string[]> {
  return listFiles(input, { format }).catch(failInFlags((text) => text));
}

/** What those files hold: a stream of rows, or one JSON value. Either fails with a `UsageError` that speaks of flags. */
export async function inputFrom(files: readonly string[], options: InputOptions): Promise<unknown> {
  const { input, format } = options;
  const reading = readOptionsIn(options);
  const { quote, escapeFormulas: _, ...stated } = reading;
  if (input === undefined) {
    if (quote !== false && Object.values<unknown>(stated).every((value) => value === undefined)) return undefined;
    throw new UsageError('There are options for reading an input, and no input. Add --input FILE.');
  }
  const paths: string[] = [];
  const copies = new Map<string, string>();
  for (const file of files) {
    const copy = await copyIfPipe(file);
    if (copy !== undefined) copies.set(copy, file === '-' ? 'stdin' : file);
    paths.push(copy ?? file);
  }
  const reword = (message: string): string => {
    let text = message;
    for (const [copy, name] of copies) text = text.replaceAll(copy, () => name);
    const isGuess = !format && /^stdin[,:]/.test(text);
    return isGuess ? `${text} If it is not JSON, add --format, such as: --format csv` : text;
  };
  const isOneFile = input.length === 1 && input[0] === files[0];
  return read(isOneFile ? (paths[0] as string) : paths, reading, reword);
}

export function readOptionsIn(options: InputOptions): ReadOptions {
  const { format, encoding, delimiter, quote, header, skipLines, nullValues, decimal, dateFormat } = options;
  const columns = options.columns === undefined ? undefined : parseColumns(options.columns);
  const layout = { format, encoding, delimiter, quote, header, skipLines };
  return { ...layout, columns, nullValues, decimal, dateFormat, escapeFormulas: options.escapeFormulas };
}

function failInFlags(reword: (text: string) => string): (error: unknown) => never {
  return (error) => {
    throw error instanceof UsageError ? new UsageError(reword(withFlags(error.message)), { cause: error }) : error;
  };
}

async function read(paths: Paths, options: ReadOptions, reword: (text: string) => string): Promise<unknown> {
  const fail = failInFlags(reword);
  const value = await readInput(paths, options).catch(fail);
  if (!isAsyncIterable(value)) return value;
  return tableStream(async function* () {
    try {
      yield* tablesIn(value) ?? [];
    } catch (error) {
      fail(error);
    }
  });
}

/** The readers go through their input more than once, which a pipe does not allow. */
async function copyIfPipe(file: string): Promise<string | undefined> {
  if (file === '-') {
    if (process.stdin.isTTY) note('Reading the input from the keyboard. Ctrl-D ends it.');
    return spooled(process.stdin, 'input.json');
  }
  // The reader says what is wrong with a path that cannot be looked at.
  const isPipe = (await stat(file).catch(() => undefined))?.isFIFO();
  return isPipe ? spooled(createReadStream(file), basename(file)) : undefined;
}

let spoolFolder: string | undefined;

async function spooled(pipe: Readable, name: string): Promise<string> {
  spoolFolder ??= temporaryFolder();
  const file = join(await mkdtemp(join(spoolFolder, 'pipe-')), name);
  await pipeline(pipe, createWriteStream(file));
  return file;
}

function temporaryFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), 'spillway-'));
  process.once('exit', () => rmSync(folder, { recursive: true, force: true }));
  // A signal that nothing else handles would end the process with no exit event.
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
    process.on(signal, () => process.listenerCount(signal) > 1 || process.exit(128 + constants.signals[signal]));
  }
  return folder;
}
