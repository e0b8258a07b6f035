import { cellsOf, rowsIn, type Column } from '@spillway/values';
import { pieceLength, writeText, type Draft } from '../output.ts';
import { isPlainObject } from '../plain.ts';
import { atRow } from '../problems.ts';
import { vectorIn, writeSettledRows, type OutputTable } from '../writing/settle.ts';
import type { Source } from '../writing/source.ts';
import { isNumberType, jsonOf, numeralIn, type TextAt } from '../writing/typed-texts.ts';
import { toJson } from './to-json.ts';

const jsonNumber = /^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:e[-+]?\d+)?$/i;

/** Writes one row on each line: bare for JSON Lines, and inside an array for JSON. */
export function writeJson(draft: Draft, source: Source, format: 'json' | 'jsonl'): Promise<void> {
  async function* pieces(tables: AsyncIterable<OutputTable>): AsyncGenerator<string> {
    let count = 0;
    const order = new KeyOrder();
    for await (const table of tables) {
      order.add(table.columns);
      const rowAt = (table.rows || table.columns.length === 0 ? freeRowWriter : rowWriter)(table, order, draft.path);
      let text = '';
      try {
        for (let at = 0; at < table.count; at++) {
          text += format === 'jsonl' ? `${rowAt(at)}\n` : `${count === 0 ? '[' : ','}\n${rowAt(at)}`;
          count++;
          if (text.length < pieceLength) continue;
          yield text;
          text = '';
        }
      } catch (error) {
        throw atRow(error, draft.path, count + 1);
      }
      yield text;
    }
    if (format === 'json') yield count === 0 ? '[]\n' : '\n]\n';
  }
  return writeSettledRows(draft, source, (_, tables) => writeText(draft, pieces(tables)));
}

/** A row keeps the order of its keys, unless it has one like `2023`, which an object lists first wherever it was put. */
class KeyOrder {
  readonly #places = new Map<string, number>();

  add(columns: readonly Column[]): void {
    for (const { name } of columns) if (!this.#places.has(name)) this.#places.set(name, this.#places.size);
  }

  /** Such a row gets the order in which the columns first appeared. */
  of<Item>(items: readonly Item[], nameOf: (item: Item) => string): readonly Item[] {
    if (!items.some((item) => /^\d+$/.test(nameOf(item)))) return items;
    const placeOf = (item: Item): number => this.#places.get(nameOf(item)) ?? this.#places.size;
    return items.toSorted((one, other) => placeOf(one) - placeOf(other));
  }
}

function rowWriter(table: OutputTable, order: KeyOrder, path: string): TextAt {
  const members = order
    .of(table.columns, ({ name }) => name)
    .map((column) => ({
      first: `{${toJson(column.name)}:`,
      later: `,${toJson(column.name)}:`,
      values: column.values,
      jsonAt: cellWriter(table, column, path),
    }));
  return (at) => {
    let text = '';
    for (const { first, later, values, jsonAt } of members)
      if (!values || values[at] !== undefined) text += (text === '' ? first : later) + jsonAt(at);
    return text === '' ? '{}' : `${text}}`;
  };
}

/** Each row has its own keys. */
function freeRowWriter(table: OutputTable, order: KeyOrder, path: string): TextAt {
  const rows = rowsIn(table);
  if (table.columns.length === 0) return (at) => toJson(rows[at]);
  const typed = table.columns.filter(({ type }) => type);
  const writers = new Map(typed.map((column) => [column.name, cellWriter(table, column, path)]));
  return (at) => {
    const row = rows[at];
    if (!isPlainObject(row)) return toJson(row);
    let text = '';
    for (const name of order.of(Object.keys(row), String))
      if (row[name] !== undefined)
        text += `${text && ','}${toJson(name)}:${writers.get(name)?.(at) ?? toJson(row[name])}`;
    return `{${text}}`;
  };
}

function cellWriter(table: OutputTable, column: Column, path: string): TextAt {
  const { type, values, spelling, isFine } = column;
  if (!type || (values && type.kind === 'text')) return (at) => toJson(values?.[at]);
  const jsonAt = jsonOf(vectorIn(table, column, path), type, isFine);
  if (typeof spelling !== 'object' || !isNumberType(type)) return jsonAt;
  const spellings = cellsOf(spelling, { kind: 'text' }) as (string | null)[];
  return (at) => {
    const own = jsonAt(at);
    const spelled = spellings[at] ?? own;
    if (spelled === own || own === 'null') return own;
    const numeral = numeralIn(spelled, own);
    return jsonNumber.test(numeral) ? numeral : own;
  };
}
