import { UsageError } from '@spillway/base';
import { parseDeclared, type DeclaredColumns, type Field } from '@spillway/values';
import * as v from 'valibot';
import { checkColumnType, type Columns } from './columns/columns.ts';
import type { Format } from './format.ts';

export interface ReadOptions {
  /** Default: by the file's extension. */
  readonly format?: Format;
  /** Columns that must be present, and their types. Others are kept. */
  readonly columns?: Columns;
  /** Any label that `TextDecoder` knows. Default: `utf-8`. */
  readonly encoding?: string;
  /** CSV and TSV. Default: whichever of comma, semicolon, tab and bar the file uses. */
  readonly delimiter?: string;
  /** CSV and TSV: `false` takes quotes as ordinary characters. */
  readonly quote?: boolean;
  /** CSV and TSV: `true` trusts the first row as the header; `false` takes the names from `columns`. */
  readonly header?: boolean;
  /** CSV and TSV: the number of lines above the table. */
  readonly skipLines?: number;
  /** CSV and TSV: cells that mean null, besides the empty one. */
  readonly nullValues?: readonly string[];
  /** The decimal mark of numbers written as text. */
  readonly decimal?: '.' | ',';
  /** The spelling of dates that are not ISO 8601, in Luxon's tokens: `d/M/yyyy`. */
  readonly dateFormat?: string;
  /** CSV and TSV: `false` keeps the apostrophe of a cell like `'=1+1`. */
  readonly escapeFormulas?: boolean;
}

export interface WriteOptions {
  /** Default: by the file's extension. */
  readonly format?: Format;
  /** The types that these columns are written as, whatever their values. Others are kept. */
  readonly columns?: DeclaredColumns;
  /** CSV and TSV: `false` leaves text that a spreadsheet would run as a formula as it is. */
  readonly escapeFormulas?: boolean;
  /** CSV and TSV: `true` starts the file with a byte-order mark, without which Excel does not take it for UTF-8. */
  readonly bom?: boolean;
  /** Stops the write at the next batch, leaving no output. */
  readonly signal?: AbortSignal;
}

const shared = { format: v.string(), escapeFormulas: v.boolean(), columns: v.record(v.string(), v.string()) };

const readSchema = v.partial(
  v.strictObject({
    ...shared,
    encoding: v.string(),
    delimiter: v.pipe(v.string(), v.regex(/^[^"\r\n]+$/, 'it must not be empty, or hold a quote or a line break')),
    quote: v.boolean(),
    header: v.boolean(),
    skipLines: v.pipe(v.number(), v.integer(), v.minValue(0)),
    nullValues: v.array(v.string()),
    decimal: v.picklist(['.', ',']),
    dateFormat: v.pipe(v.string(), v.nonEmpty()),
  }),
);

const writeSchema = v.partial(v.strictObject({ ...shared, bom: v.boolean(), signal: v.instance(AbortSignal) }));

function check(path: string, schema: typeof readSchema | typeof writeSchema, options: unknown): void {
  const issue = v.safeParse(schema, options).issues?.[0];
  if (!issue) return;
  const name = v.getDotPath(issue) ?? 'options';
  throw new UsageError(
    issue.expected === 'never'
      ? `${path}: "${name}" is not an option. Use ${Object.keys(schema.entries).join(', ')}.`
      : `${path}: ${name} is not valid: ${issue.message}.`,
  );
}

export function checkReadOptions(path: string, options: ReadOptions): void {
  check(path, readSchema, options);
  for (const [name, type] of Object.entries(options.columns ?? {})) checkColumnType(name, type);
}

/** Gives the declared columns. */
export function checkWriteOptions(path: string, options: WriteOptions): Field[] {
  check(path, writeSchema, options);
  return parseDeclared(options.columns ?? {}, (problem) => new UsageError(`${path}: ${problem}`));
}
