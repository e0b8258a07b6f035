import { suggest } from '@spillway/graph';
import { DefinitionError } from '@spillway/base';

export interface Column {
  readonly name: string;
  /** A declared type, one that only a SELECT gives, or `ARRAY<…>`. Undefined where only the rows can tell. */
  readonly type: string | undefined;
}

/** Undefined for a table whose columns are not known until it arrives. */
export type Columns = readonly Column[] | undefined;

/** Types of one family can stand for each other. */
const families: Readonly<Record<string, string>> = {
  INT: 'number',
  BIGINT: 'number',
  DOUBLE: 'number',
  BOOLEAN: 'boolean',
  VARCHAR: 'text',
  TIMESTAMP: 'time',
  DATE: 'time',
};

/** The types that only a SELECT gives, and the nearest that can be declared. */
const nearest: Readonly<Record<string, string>> = {
  HUGEINT: 'BIGINT',
  DECIMAL: 'DOUBLE',
  REAL: 'DOUBLE',
  TIMESTAMPTZ: 'TIMESTAMP',
  TIME: 'VARCHAR',
};

/** The digits before the point that each holds. */
const integerDigits: Readonly<Record<string, number>> = { INT: 10, BIGINT: 19, HUGEINT: 38 };
const mostDigits = 38;

/** FLOAT is kept as DOUBLE, so that 0.1 comes back as 0.1. */
const synonyms: Readonly<Record<string, string>> = { INTEGER: 'INT', FLOAT: 'DOUBLE', STRING: 'VARCHAR' };

export function itemOf(type: string): string | undefined {
  return /^ARRAY<(.*)>$/.exec(type)?.[1];
}

/** Throws a `DefinitionError` that offers the nearest type. */
export function parseType(written: string): string {
  const parts = /^((?:ARRAY<){0,8})(\w+)(>*)$/.exec(written.toUpperCase().replace(/\s/g, ''));
  const [, opening = '', name = written.toUpperCase(), closing = ''] = parts ?? [];
  const type = synonyms[name] ?? name;
  if (type in families && opening.length === closing.length * 'ARRAY<'.length) return opening + type + closing;
  const known = [...Object.keys(families), ...Object.keys(synonyms), 'ARRAY<INT>'];
  throw new DefinitionError(`There is no type ${name.slice(0, 60)}. ${suggest(name, known)}`);
}

function scalarIn(type: string): string {
  return type.replace(/ARRAY<|>/g, '');
}

function declarable(type: string): string {
  const scalar = scalarIn(type);
  return type.replace(scalar, scalar.endsWith(',0)') ? 'BIGINT' : (nearest[scalar.replace(/\(.*/, '')] ?? scalar));
}

/** What a LIKE declares. The literal 0.5 is a DECIMAL(2,1), to which a handler's scores must not be rounded. */
export function asDeclared(columns: Columns): Columns {
  return columns?.map(({ name, type }) => ({
    name,
    type: type === undefined || scalarIn(type) === 'INTERVAL' ? undefined : declarable(type),
  }));
}

export function familyOf(type: string): string {
  return declarable(type).replace(/\w+(?=>*$)/, (scalar) => families[scalar] ?? scalar);
}

/** The family of a value; undefined where it says nothing, as a null or an empty array does. */
export function familyOfValue(value: unknown): string | undefined {
  if (value instanceof Date) return 'time';
  if (Array.isArray(value)) {
    const item = familyOfValue(value.find((each) => each !== null));
    return item && `ARRAY<${item}>`;
  }
  return { number: 'number', bigint: 'number', string: 'text', boolean: 'boolean' }[typeof value as string];
}

export function areCompatible(a: string | undefined, b: string | undefined): boolean {
  return a === undefined || b === undefined || familyOf(a) === familyOf(b);
}

/** The type that holds both of two compatible types. */
export function widerOf(a: string | undefined, b: string | undefined): string | undefined {
  if (a === undefined || b === undefined) return undefined;
  const scalars = [scalarIn(a), scalarIn(b)] as const;
  const wider = [decimalFor(scalars), ...widestFirst.filter((type) => scalars.includes(type))].find(Boolean);
  return wider ? a.replace(scalars[0], wider) : a;
}

const widestFirst = ['DOUBLE', 'REAL', 'HUGEINT', 'BIGINT', 'TIMESTAMPTZ', 'TIMESTAMP', 'VARCHAR'];

/** The type for a decimal beside another, or beside an integer. */
function decimalFor(scalars: readonly string[]): string | undefined {
  let [whole, fraction] = [0, 0];
  for (const scalar of scalars) {
    const [width = integerDigits[scalar], scale = 0] = scalar.match(/\d+/g)?.map(Number) ?? [];
    if (width === undefined) return undefined;
    [whole, fraction] = [Math.max(whole, width - scale), Math.max(fraction, scale)];
  }
  const isDecimal = scalars.some((scalar) => scalar.startsWith('DECIMAL'));
  return isDecimal ? `DECIMAL(${Math.min(whole + fraction, mostDigits)},${fraction})` : undefined;
}

export function namesOf(columns: readonly Column[]): string[] {
  return columns.map(({ name }) => name);
}

/** The rows of such a table have exactly its columns, spelled as it spells them. */
export function isTyped(columns: Columns): boolean {
  return columns?.every(({ type }) => type !== undefined) ?? false;
}

export function untyped(columns: readonly Column[]): Column[] {
  return columns.map(({ name }) => ({ name, type: undefined }));
}

/** Such as `(id INT, title VARCHAR)`. */
export function describe(columns: readonly Column[]): string {
  return `(${columns.map(({ name, type }) => (type ? `${name} ${type}` : name)).join(', ')})`;
}
