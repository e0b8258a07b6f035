import { decimalFrom, isFinerThanMs, numberFrom, parseJson } from '@spillway/values';
import { rowMaker, type Fields } from '../../files/plain.ts';
import { quoted } from '../../files/problems.ts';
import type { PostgresType, Types } from './catalog.ts';
import { loadClient, type Answer, type Cell, type Query } from './database.ts';
import { Refusal } from './failure.ts';
import type { PostgresReadOptions } from './options.ts';
import { readDate, readTimeAsText } from './times.ts';

type Read = (text: string) => unknown;

/** pg's types describe this wrongly. */
interface ArrayParser {
  create(text: string, read: Read): { parse(): unknown[] };
}

const asItIs: Read = (text) => text;

/** Any other type is text. */
const readers = new Map<string, Read>([
  ['bool', (text) => text === 't'],
  ...['int2', 'int4', 'oid', 'float4', 'float8'].map((name) => [name, Number] as const),
  ['int8', numberFrom],
  ['numeric', decimalFrom],
  ['json', parseJson],
  ['jsonb', parseJson],
  ['bytea', (text) => new Uint8Array(Buffer.from(text.slice(2), 'hex'))],
  ['date', readDate],
  ['vector', JSON.parse],
  ['halfvec', JSON.parse],
]);

function readerOf(type: PostgresType, readTime: Read, arrays: ArrayParser): Read {
  if (!type.element) return isTimestamp(type) ? readTime : (readers.get(type.name) ?? asItIs);
  const read = readerOf(type.element, readTime, arrays);
  return (text) => arrays.create(text, read).parse();
}

function isTimestamp({ name, element }: PostgresType): boolean {
  return element ? isTimestamp(element) : name === 'timestamp' || name === 'timestamptz';
}

/**
 * Turns the rows of one query into objects, with no digit lost. A column of timestamps is text from the first call in which
 * it has one that is finer than a `Date`. Cells beyond `fields` are left out.
 */
export async function rowReader(
  query: Query,
  types: Types,
  fields: Answer['fields'],
  { timestamps }: PostgresReadOptions,
): Promise<(rows: readonly Cell[][]) => Fields[]> {
  const names = fields.map(({ name }) => name);
  const repeated = names.find((name, at) => names.indexOf(name) !== at);
  if (repeated !== undefined)
    throw new Refusal(
      'definition',
      '42701',
      `two columns of the result are named ${quoted(repeated)}. Rename one, or leave it out.`,
    );
  const arrays = (await loadClient()).types.arrayParser as unknown as ArrayParser;
  const columns: { readonly name: string; readonly type: PostgresType; read: Read }[] = [];
  for (const { name, dataTypeID } of fields) {
    const type = await types.of(query, dataTypeID);
    columns.push({ name, type, read: readerOf(type, timestamps === 'text' ? readTimeAsText : readDate, arrays) });
  }
  const newRow = rowMaker(names);

  return (rows) => {
    const made = rows.map(newRow);
    columns.forEach((column, place) => {
      if (!timestamps && isTimestamp(column.type) && rows.some((row) => isFinerThanMs(row[place] ?? '')))
        column.read = readerOf(column.type, readTimeAsText, arrays);
      const { name, read } = column;
      for (let at = 0; at < rows.length; at++) {
        const cell = (rows[at] as Cell[])[place] as Cell;
        if (cell !== null) (made[at] as Fields)[name] = read(cell);
      }
    });
    return made;
  };
}
