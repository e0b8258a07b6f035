import { createReadStream, createWriteStream, mkdtempSync, rmSync } from 'node:fs';
import { stat } from 'node:fs/promises';
import { constants, tmpdir } from 'node:os';
import { extname, join } from 'node:path';
import type { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { UsageError } from '@spillway/base';
import { isAsyncIterable, tablesIn, tableStream } from '@spillway/values';
import { parseColumns, readInput, type ReadOptions } from 'spillway/connectors';
import { withFlags } from './reading-flags.ts';
import { note } from '../terminal/streams.ts';

export interface InputOptions extends Omit<ReadOptions, 'columns'> {
  readonly input?: string;
  readonly columns?: string;
}

/** What `--input` names: a stream of rows, or one JSON value. Either fails with a `UsageError` that speaks of flags. */
export async function inputFrom(options: InputOptions): Promise<unknown> {
  const { input, format } = options;
  const reading = readOptionsIn(options);
  const { quote, escapeFormulas: _, ...stated } = reading;
  if (input === undefined) {
    if (quote !== false && Object.values<unknown>(stated).every((value) => value === undefined)) return undefined;
    throw new UsageError('There are options for reading an input, and no input. Add --input FILE.');
  }

  if (input === '-') {
    if (process.stdin.isTTY) note('Reading the input from the keyboard. Ctrl-D ends it.');
    const file = await spooled(process.stdin);
    const advice = format ? '' : ' If it is not JSON, add --format, such as: --format csv';
    return read(file, { ...reading, format: format ?? 'json' }, (text) => text.replace(file, 'stdin') + advice);
  }
  // The reader says what is wrong with a path that cannot be looked at.
  if (!(await stat(input).catch(() => undefined))?.isFIFO()) return read(input, reading);
  const file = await spooled(createReadStream(input), `input${extname(input)}`);
  return read(file, reading, (text) => text.replace(file, () => input));
}

export function readOptionsIn(options: InputOptions): ReadOptions {
  const { format, encoding, delimiter, quote, header, skipLines, nullValues, decimal, dateFormat } = options;
  const columns = options.columns === undefined ? undefined : parseColumns(options.columns);
  const layout = { format, encoding, delimiter, quote, header, skipLines };
  return { ...layout, columns, nullValues, decimal, dateFormat, escapeFormulas: options.escapeFormulas };
}

async function read(file: string, options: ReadOptions, reword = (text: string): string => text): Promise<unknown> {
  const fail = (error: unknown): never => {
    throw error instanceof UsageError ? new UsageError(reword(withFlags(error.message)), { cause: error }) : error;
  };
  const value = await readInput(file, options).catch(fail);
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
async function spooled(pipe: Readable, name = 'input'): Promise<string> {
  const dir = mkdtempSync(join(tmpdir(), 'spillway-'));
  const file = join(dir, name);
  process.once('exit', () => rmSync(dir, { recursive: true, force: true }));
  // A signal that nothing else handles would end the process with no exit event.
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
    process.on(signal, () => process.listenerCount(signal) > 1 || process.exit(128 + constants.signals[signal]));
  }
  await pipeline(pipe, createWriteStream(file));
  return file;
}
