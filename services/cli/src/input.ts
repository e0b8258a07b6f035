import { createWriteStream, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { UsageError } from '@spillway/protocol';
import { parseColumns, readInput, type ReadOptions } from 'spillway/connectors';
import { exitStatus } from './exit-status.ts';

export interface InputOptions extends Omit<ReadOptions, 'columns'> {
  readonly input?: string;
  readonly columns?: string;
}

/** What `--input` names: a stream of rows, or one JSON value. */
export async function inputFrom(options: InputOptions): Promise<unknown> {
  const { input, format, encoding, delimiter, quote, header, skipLines, nullValues, decimal, dateFormat } = options;
  const columns = options.columns === undefined ? undefined : parseColumns(options.columns);
  const reading = {
    format,
    columns,
    encoding,
    delimiter,
    quote,
    header,
    skipLines,
    nullValues,
    decimal,
    dateFormat,
    escapeFormulas: options.escapeFormulas,
  };
  if (input === '-') return readInput(await stdinAsFile(), { ...reading, format: format ?? 'json' });
  if (input !== undefined) return readInput(input, reading);
  if (columns ?? format) throw new UsageError('--columns and --format describe an input. Add --input FILE.');
  return undefined;
}

/** The readers go through their input more than once, which a pipe does not allow. */
async function stdinAsFile(): Promise<string> {
  const dir = mkdtempSync(join(tmpdir(), 'spillway-'));
  const file = join(dir, 'stdin');
  process.once('exit', () => rmSync(dir, { recursive: true, force: true }));
  const quit = (): never => process.exit(exitStatus.interrupted);
  process.once('SIGINT', quit);
  await pipeline(process.stdin, createWriteStream(file));
  process.off('SIGINT', quit);
  return file;
}
