// Finds the columns of several files before any row is given, and what each column must be in all of them.
import { UsageError } from '@spillway/base';
import { allColumnsOf, nameOfType, valuesOf, type Column, type DataType, type Table } from '@spillway/values';
import type { Format } from '../format.ts';
import type { InputFile } from '../input-file.ts';
import type { ReadOptions } from '../options.ts';
import { MissingColumns, quoted } from '../problems.ts';
import { readTables } from '../readers.ts';
import { commonType, isNumber } from './common-type.ts';

export interface Input {
  readonly file: InputFile;
  readonly format: Format;
  readonly options: ReadOptions;
}

/** What one file has in one column. */
export interface Seen {
  /** Undefined where only the values tell, as in JSON. */
  readonly type: DataType | undefined;
  readonly isFine: boolean;
  /** What its values are to a handler. It is empty if all are null. */
  readonly kinds: Set<string>;
}

/** Its `options` declare only the columns that the file has. */
export interface Survey extends Input {
  readonly columns: ReadonlyMap<string, Seen>;
}

/** What a column is in all the files. It has no type if none of them states one. */
export type Target = Pick<Column, 'name' | 'type' | 'isFine'>;

/** Rejects with a `UsageError` if two files conflict, or none has a declared column. */
export async function surveyAll(inputs: readonly Input[]): Promise<{ surveys: Survey[]; targets: Target[] }> {
  const glances: Survey[] = [];
  for (const input of inputs) glances.push(await glanceAt(input));
  // A column with no values conflicts with nothing. Whether it has any may take a whole file to find out, so only where it matters.
  const inDoubt = [...byColumn(glances)].filter(([, all]) => new Set(all.map(([, seen]) => labelOf(seen))).size > 1);
  const surveys: Survey[] = [];
  for (const glance of glances) {
    const names = inDoubt.map(([name]) => name).filter((name) => isUndecided(glance.columns.get(name)));
    surveys.push(names.length > 0 && !isJson(glance.format) ? await surveyOf(glance, names) : glance);
  }
  const columns = byColumn(surveys);
  const declared = inputs[0]?.options.columns ?? {};
  const missing = Object.keys(declared).find((name) => !columns.has(name));
  if (missing !== undefined && columns.size > 0) {
    const files = `${inputs[0]?.file.name} and the other files`;
    throw new UsageError(`${files}: none has the declared column ${quoted(missing)}. Check its spelling and case.`);
  }
  return { surveys, targets: Array.from(columns, ([name, all]) => targetOf(name, all, Object.hasOwn(declared, name))) };
}

export function isJson(format: Format): boolean {
  return format === 'json' || format === 'jsonl';
}

function isUndecided(seen: Seen | undefined): boolean {
  return seen?.kinds.size === 0;
}

async function glanceAt(input: Input): Promise<Survey> {
  try {
    return await surveyOf(input, []);
  } catch (error) {
    if (!(error instanceof MissingColumns) || error.names.length === 0) throw error;
    const kept = Object.entries(input.options.columns ?? {}).filter(([name]) => !error.names.includes(name));
    const columns = kept.length > 0 ? Object.fromEntries(kept) : undefined;
    return glanceAt({ ...input, options: { ...input.options, columns } });
  }
}

/** JSON is read to its end. Of another format, the first table tells the types, and it reads on until `wanted` have values. */
async function surveyOf({ file, format, options }: Input, wanted: readonly string[]): Promise<Survey> {
  const columns = new Map<string, Seen>();
  for await (const table of readTables(file, format, options)) {
    for (const column of allColumnsOf(table)) {
      const { name, isFine = false } = column;
      const isStated = column.type?.kind !== 'json' && (!isJson(format) || Object.hasOwn(options.columns ?? {}, name));
      const seen = columns.get(name) ?? { type: isStated ? column.type : undefined, isFine, kinds: new Set() };
      columns.set(name, seen);
      if (!seen.type || isUndecided(seen)) addKinds(seen.kinds, table, column);
    }
    if (!isJson(format) && !wanted.some((name) => isUndecided(columns.get(name)))) break;
  }
  return { file, format, options, columns };
}

function addKinds(kinds: Set<string>, table: Table, column: Column): void {
  const { type, vector, isFine } = column;
  if (vector && type && type.kind !== 'json') {
    if (vector.count > 0 && (vector.nulls?.includes(0) ?? true)) kinds.add(kindOfType(type, isFine));
  } else {
    for (const value of valuesOf(table, column)) if (value !== null && value !== undefined) kinds.add(kindOf(value));
  }
}

function kindOf(value: unknown): string {
  if (typeof value === 'string') return 'text';
  if (typeof value === 'number' || typeof value === 'bigint') return 'numbers';
  if (typeof value === 'boolean') return 'booleans';
  if (value instanceof Date) return 'dates';
  if (value instanceof Uint8Array) return 'bytes';
  return Array.isArray(value) ? 'lists' : value instanceof Map ? 'maps' : 'objects';
}

const kindsOfTypes: Partial<Record<DataType['kind'], string>> = {
  boolean: 'booleans',
  date: 'dates',
  timestamp: 'dates',
  bytes: 'bytes',
  list: 'lists',
  map: 'maps',
  struct: 'objects',
  interval: 'objects',
};

function kindOfType(type: DataType, isFine = false): string {
  if (isFine && type.kind === 'timestamp') return 'text';
  return isNumber(type) ? 'numbers' : (kindsOfTypes[type.kind] ?? 'text');
}

type Finding = readonly [file: string, seen: Seen];

/** In the order of their first appearance. */
function byColumn(surveys: readonly Survey[]): Map<string, Finding[]> {
  const found = new Map<string, Finding[]>();
  for (const { file, columns } of surveys) {
    for (const [name, seen] of columns) (found.get(name) ?? found.set(name, []).get(name))?.push([file.name, seen]);
  }
  return found;
}

function labelOf({ type, kinds }: Seen): string {
  return type ? JSON.stringify(type) : [...kinds].join();
}

function targetOf(name: string, all: readonly Finding[], isDeclared: boolean): Target {
  const filled = all.filter(([, seen]) => !isUndecided(seen));
  const isFine = filled.some(([, seen]) => seen.isFine);
  const distinct = new Map<string, Finding>();
  for (const finding of filled) if (!distinct.has(labelOf(finding[1]))) distinct.set(labelOf(finding[1]), finding);
  const findings = [...distinct.values()];
  for (const [at, later] of isDeclared ? [] : findings.entries()) {
    const earlier = findings.slice(0, at).find(([, seen]) => !agree(seen, later[1], isFine));
    if (earlier) throw conflict(name, earlier, later);
  }
  const types = (filled.length > 0 ? findings : all).flatMap(([, seen]) => seen.type ?? []);
  // Declared timestamps may be instants in one file and local in another. Any two types of a column with no values will do.
  const merge = (one: DataType, other: DataType): DataType =>
    commonType(one, other) ?? (other.kind === 'timestamp' && other.isInstant ? other : one);
  return { name, type: types.length > 0 ? types.reduce(merge) : undefined, isFine };
}

/** JSON may mix kinds of value within one file, so it conflicts only with a file that has none of them. */
function agree(one: Seen, other: Seen, isFine: boolean): boolean {
  if (one.type && other.type) return commonType(one.type, other.type) !== undefined;
  const kindsOf = ({ type, kinds }: Seen): string[] => (type ? [kindOfType(type, isFine)] : [...kinds]);
  return kindsOf(one).some((kind) => kindsOf(other).includes(kind));
}

function conflict(name: string, ...findings: [Finding, Finding]): UsageError {
  const [one, other] = findings.map(([file, seen]) => `${describe(seen)} in ${file}`);
  const areTimes = findings.every(([, { type }]) => type && kindOfType(type) === 'dates');
  const example = quoted(`${name}:${areTimes ? 'timestamp' : 'text'}`);
  const fix = `Declare its type in columns, such as ${example}, or read the files apart.`;
  return new UsageError(`Column ${quoted(name)} has ${one}, but ${other}. ${fix}`);
}

function describe({ type, kinds }: Seen): string {
  if (!type) return [...kinds].join(' and ');
  if (type.kind === 'timestamp') return `timestamps with ${type.isInstant ? 'a' : 'no'} time zone`;
  return type.kind === 'text' || type.kind === 'date' || type.kind === 'boolean' || isNumber(type)
    ? kindOfType(type)
    : `the type ${nameOfType(type)}`;
}
