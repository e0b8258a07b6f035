import { writeFile } from 'node:fs/promises';
import { UsageError } from '@spillway/base';
import { isoDate, numeralOf } from '@spillway/values';
import { toJson } from '../json/to-json.ts';
import type { WriteOptions } from '../options.ts';
import { pieceLength, type Draft } from '../output.ts';
import { simplify } from '../plain.ts';
import { atRow, checkWellFormed } from '../problems.ts';
import { Spool } from '../spool.ts';
import { Table } from '../table.ts';
import { escapeFormula } from './formulas.ts';

interface Lines {
  /** The number of columns known when these were formatted. */
  readonly width: number;
  readonly lines: string[];
}

// Every common separator is quoted, since a spreadsheet may split on another one than ours.
const needsQuotes = /[",;|\t\r\n]|^\s|\s$|^$|^sep=/i;
const harmless = /^[a-z\d][\w.-]*$/i;

function textCell(text: string, escape: boolean): string {
  if (harmless.test(text)) return text;
  checkWellFormed(text);
  const safe = escape ? escapeFormula(text) : text;
  return needsQuotes.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

function cell(given: unknown, escape: boolean): string {
  if (typeof given === 'string') return textCell(given, escape);
  if (typeof given === 'number') return numeralOf(given);
  if (given instanceof Date) return isoDate(given);
  const value = simplify(given);
  if (value === null) return '';
  if (typeof value === 'boolean' || typeof value === 'bigint') return `${value}`;
  return typeof value !== 'object' || value instanceof Date ? cell(value, escape) : textCell(toJson(value), escape);
}

export async function writeCsv(
  draft: Draft,
  batches: AsyncIterable<unknown[]>,
  delimiter: string,
  { escapeFormulas = true, signal }: WriteOptions,
): Promise<void> {
  const table = new Table(draft.path);
  const spool = new Spool<Lines>(draft.scratch);

  function format(rows: unknown[]): Lines {
    const first = table.rowCount + 1;
    const columns = table.add(rows);
    const lines = new Array<string>(rows.length);
    for (let row = 0; row < rows.length; row++) {
      let line = '';
      let column = 0;
      try {
        for (; column < columns.length; column++) {
          line += (column === 0 ? '' : delimiter) + cell(columns[column]?.[row], escapeFormulas);
        }
      } catch (error) {
        throw atRow(error, draft.path, first + row, table.names[column]);
      }
      // The quotes tell a row of nulls from an empty line, which readers skip.
      lines[row] = line.length < Math.max(columns.length, 1) ? `""${line}` : line;
    }
    return { width: Math.max(columns.length, 1), lines };
  }

  function* pieces(): Generator<string> {
    if (table.rowCount === 0) return;
    const names = table.names.length > 0 ? table.names : ['value'];
    yield `${names.map((name) => textCell(name, escapeFormulas)).join(delimiter)}\n`;
    for (const { width, lines } of spool.batches()) {
      signal?.throwIfAborted();
      const end = `${delimiter.repeat(names.length - width)}\n`;
      let text = '';
      for (const line of lines) {
        text += line + end;
        if (text.length < pieceLength) continue;
        yield text;
        text = '';
      }
      yield text;
    }
  }

  try {
    for await (const rows of batches) {
      spool.add(format(rows));
      if (table.names.includes(''))
        throw new UsageError(`${draft.path}: a column has no name. Name it, or write JSON Lines.`);
    }
    await writeFile(draft.file, pieces());
  } finally {
    spool.close();
  }
}
