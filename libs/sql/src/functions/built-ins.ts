import type { Context } from '@spillway/graph';
import { parseNumber } from '@spillway/policy';
import { DefinitionError } from '@spillway/base';
import type { Row } from '../tables/rows.ts';
import { callService } from './call-service.ts';
import { dedup } from './dedup.ts';
import { weightedMerge } from './weighted-merge.ts';
import { windowDiversify } from './window-diversify.ts';

export interface BuiltIn {
  readonly usage: string;
  /** Matches its arguments, written as `t` for a table and `s` for text. */
  readonly signature: RegExp;
  /** `filter` gives some rows of its first table, and `union` merges its tables. Neither has a side effect. The text of a `service` is a URL. */
  readonly nature: 'filter' | 'union' | 'service';
  /** Which of its texts name a column of which table. */
  readonly columns?: readonly (readonly [text: number, table: number])[];
  run(tables: Row[][], texts: string[], ctx: Context): Row[] | Promise<Row[]>;
}

function numberIn(text: string): number {
  const number = parseNumber(text);
  if (number === undefined)
    throw new DefinitionError(`The argument '${text}' is not a number. Give one, such as '10'.`);
  return number;
}

export const builtIns: Readonly<Record<string, BuiltIn>> = {
  dedup: {
    usage: "dedup(table, seen, 'column', 'seen_column')",
    signature: /^ttss$/,
    nature: 'filter',
    columns: [
      [0, 0],
      [1, 1],
    ],
    run: ([rows = [], seen = []], [column = '', seenColumn]) => dedup(rows, seen, column, seenColumn),
  },
  weighted_merge: {
    usage: "weighted_merge('key', '2,1', 'limit', table, table, …)",
    signature: /^ssst+$/,
    nature: 'union',
    columns: [[0, 0]],
    run: (tables, [key = '', weights = '', limit = '']) =>
      weightedMerge(key, weights.split(',').map(numberIn), numberIn(limit), tables),
  },
  window_diversify: {
    usage: "window_diversify(table, 'column', 'window', 'max_per_value', 'limit')",
    signature: /^tssss$/,
    nature: 'filter',
    columns: [[0, 0]],
    run: ([rows = []], [column = '', ...sizes]) =>
      windowDiversify(rows, column, ...(sizes.map(numberIn) as [number, number, number])),
  },
  call_service: {
    usage: "call_service('url', table)",
    signature: /^st$/,
    nature: 'service',
    run: ([rows = []], [url = ''], ctx) => callService(url, rows, ctx),
  },
};
