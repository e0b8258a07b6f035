import { UsageError } from '@spillway/base';
import { isoDate, numeralOf, usualSpelling, type Column } from '@spillway/values';
import { toJson } from '../json/to-json.ts';
import type { WriteOptions } from '../options.ts';
import { pieceLength, writeText, type Draft } from '../output.ts';
import { simplify } from '../plain.ts';
import { atRow, checkWellFormed } from '../problems.ts';
import { cellsIn } from '../writing/column-survey.ts';
import { vectorIn, writeSettled, type OutputTable } from '../writing/settle.ts';
import type { Source } from '../writing/source.ts';
import { hasDecimalPoint, isNested, isNumberType, numeralIn, textsOf, type TextAt } from '../writing/typed-texts.ts';
import { escapeFormula } from './formulas.ts';
import { spellingsIn } from './spelled.ts';

// Every common separator is quoted, since a spreadsheet may split on another one than ours.
const needsQuotes = /[",;|\t\r\n]|^\s|\s$|^$|^sep=/i;
const harmless = /^[a-z\d][\w.-]*$/i;

function textCell(text: string, escape: boolean): string {
  if (harmless.test(text)) return text;
  checkWellFormed(text);
  return inQuotes(escape ? escapeFormula(text) : text);
}

/** Only where they are needed. */
function inQuotes(text: string): string {
  return needsQuotes.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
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

function columnWriter(table: OutputTable, column: Column, path: string, escape: boolean): TextAt {
  const { type, spelling, isFine } = column;
  // Only a cell that was read has a spelling, and that of a null is one of `nullValues`.
  const isSpelled = spelling !== undefined && spelling !== usualSpelling && column.vector !== undefined;
  if (!type || type.kind === 'text') {
    const cells = cellsIn(column);
    const spelledAt = isSpelled ? spellingsIn(column, () => '') : undefined;
    return (at) => (cells[at] === null ? nullCell(spelledAt?.(at), escape) : cell(cells[at], escape));
  }
  const vector = vectorIn(table, column, path);
  const { nulls } = vector;
  const ownAt = textsOf(vector, type, isFine);
  const spelledAt = isSpelled ? spellingsIn(column, ownAt) : undefined;
  let textAt = ownAt;
  if (type.kind === 'json' && type.isUntyped) textAt = (at) => untypedCell(ownAt(at), escape);
  else if (isNested(type)) textAt = (at) => textCell(ownAt(at), escape);
  else if (spelledAt) {
    const isNumber = isNumberType(type);
    textAt = (at) => {
      const spelled = spelledAt(at);
      if (!spelled) return ownAt(at);
      // Between commas or tabs, a decimal comma would be misread.
      const isKept = !isNumber || hasDecimalPoint(spelled, ownAt(at));
      return inQuotes(isKept ? spelled : numeralIn(spelled, ownAt(at)));
    };
  }
  return nulls ? (at) => (nulls[at] ? nullCell(spelledAt?.(at), escape) : textAt(at)) : textAt;
}

function nullCell(spelled: string | null | undefined, escape: boolean): string {
  return spelled ? textCell(spelled, escape) : '';
}

function untypedCell(json: string, escape: boolean): string {
  return json.startsWith('"') ? textCell(JSON.parse(json) as string, escape) : inQuotes(json);
}

export function writeCsv(
  draft: Draft,
  source: Source,
  delimiter: string,
  { escapeFormulas = true, bom }: WriteOptions,
): Promise<void> {
  const { path } = draft;
  async function* pieces(names: readonly string[], tables: AsyncIterable<OutputTable>): AsyncGenerator<string> {
    if (names.includes('')) throw new UsageError(`${path}: a column has no name. Name it, or write JSON Lines.`);
    if (bom) yield '\uFEFF';
    if (names.length > 0) yield `${names.map((name) => textCell(name, escapeFormulas)).join(delimiter)}\n`;
    for await (const table of tables) {
      const writers = table.columns.map((column) => columnWriter(table, column, path, escapeFormulas));
      let text = names.length === 0 && table.before === 0 ? 'value\n' : '';
      for (let row = 0; row < table.count; row++) {
        let line = '';
        let column = 0;
        try {
          for (; column < writers.length; column++) {
            if (column > 0) line += delimiter;
            line += (writers[column] as TextAt)(row);
          }
        } catch (error) {
          throw atRow(error, path, table.before + row + 1, names[column]);
        }
        // The quotes tell a row of nulls from an empty line, which readers skip.
        text += line.length < Math.max(writers.length, 1) ? `""${line}\n` : `${line}\n`;
        if (text.length < pieceLength) continue;
        yield text;
        text = '';
      }
      yield text;
    }
  }
  return writeSettled(draft, source, true, (columns, tables) => {
    const names = columns.map(({ name }) => name);
    return writeText(draft, pieces(names, tables));
  });
}
