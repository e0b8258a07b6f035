// Tables are described in DuckDB's SQL, so that the code under test has no part in making them.
import fc from 'fast-check';

/** A type, and some cells of it. */
export interface Kind {
  readonly type: string;
  readonly cells: readonly string[];
}

export interface ColumnSpec extends Kind {
  readonly name: string;
  /** How many rows in a row have the same cell. Where that is many, whole chunks are alike, and unlike the others. */
  readonly run: number;
}

/** Besides its `columns`, it has `id`, which counts from 0, and the text `note`. */
export interface TableSpec {
  readonly count: number;
  readonly columns: readonly ColumnSpec[];
  readonly idPlace: number;
}

export const sqlText = (text: string): string => `'${text.replaceAll("'", "''")}'`;
export const sqlName = (name: string): string => `"${name.replaceAll('"', '""')}"`;

const kind = (type: string, ...texts: string[]): Kind => ({ type, cells: texts.map((t) => `${sqlText(t)}::${type}`) });
const signed = (type: string, bits: bigint): Kind => kind(type, '0', '7', `${-(2n ** bits)}`, `${2n ** bits - 1n}`);
const unsigned = (type: string, bits: bigint): Kind => kind(type, '0', '7', `${2n ** bits - 1n}`);

const keys = [kind('INTEGER', '1', '-2'), kind('VARCHAR', 'a', '__proto__')];

/** Those that text formats spell so that DuckDB can read them back. */
const spellable = [
  kind('BOOLEAN', 'true', 'false'),
  ...[signed('TINYINT', 7n), signed('SMALLINT', 15n), signed('INTEGER', 31n), signed('BIGINT', 63n)],
  ...[unsigned('UTINYINT', 8n), unsigned('USMALLINT', 16n), unsigned('UINTEGER', 32n), unsigned('UBIGINT', 64n)],
  kind('FLOAT', '2', '0.1', '3.4028235e38', '1e-45'),
  kind('DOUBLE', '2', '0.1', '1.7976931348623157e308', '5e-324', '1e21'),
  kind('DECIMAL(4,1)', '10', '-999.9', '0.5'),
  kind('DECIMAL(10,2)', '10', '10.5', '-99999999.99'),
  kind('DECIMAL(18,0)', '1', '999999999999999999'),
  kind('DECIMAL(38,10)', '1', '0.0000000001'),
  kind('VARCHAR', 'plain', 'größe 東京 🚚', 'a,"b"\tc\nd', 'null', 'x'.repeat(700)),
  kind('UUID', '00000000-0000-0000-0000-000000000001', 'ffffffff-ffff-ffff-ffff-ffffffffffff'),
  kind('DATE', '2024-03-01', '1969-12-31', '0001-01-01', '9999-12-31'),
  kind('TIME', '00:00:00', '23:59:59.999999'),
  kind('TIMESTAMP', '2024-03-01 00:00:00', '1969-12-31 23:59:59.5', '9999-12-31 23:59:59.999999'),
  kind('TIMESTAMPTZ', '2024-03-01 10:00:00+02', '1900-01-01 00:00:00.000001+00'),
  kind('TIMESTAMP_NS', '2024-03-01 00:00:00', '2262-04-10 23:47:16.854775806'),
];

const others = [
  kind('DECIMAL(38,10)', '1', '0.0000000001', '-9999999999999999999999999999.9999999999'),
  kind('DOUBLE', '-0.0', 'NaN', 'Infinity', '-Infinity'),
  kind('FLOAT', '-0.0', 'NaN', '-Infinity'),
  kind('VARCHAR', '', ' ', '007', '=1+1'),
  kind('BLOB', '', '\\x00\\xFF', 'bytes'),
  kind('JSON', '{ "b" : 1.0, "2" : [] }', '12345678901234567890.123', '"text"', 'null'),
  kind('TIMETZ', '10:00:00+00', '23:59:59.5+00'),
  kind('INTERVAL', '0 days', '14 months 3 days 00:00:01.5'),
];

const names = ['name', '2023', '0', '__proto__', 'constructor', 'value', 'a b', 'é"\'', 'toJSON', 'length'];

/** Some of the cells, with or without null. */
function someOf({ type, cells }: Kind): fc.Arbitrary<Kind> {
  return fc.shuffledSubarray([...cells, `NULL::${type}`], { minLength: 1 }).map((some) => ({ type, cells: some }));
}

function listOf({ type, cells }: Kind): Kind {
  return { type: `${type}[]`, cells: [cells, [], cells.slice(-1)].map((items) => `[${items.join()}]::${type}[]`) };
}

function mapOf(key: Kind, { type, cells }: Kind): Kind {
  const full = `MAP { ${key.cells.map((cell, at) => `${cell}: ${cells.at(-at)}`).join()} }`;
  return { type: `MAP(${key.type}, ${type})`, cells: [full, `MAP {}::MAP(${key.type}, ${type})`] };
}

function structOf(fields: readonly (readonly [string, Kind])[]): Kind {
  const cell = (at: number) => `{ ${fields.map(([name, { cells }]) => `${sqlText(name)}: ${cells.at(at)}`).join()} }`;
  return {
    type: `STRUCT(${fields.map(([name, { type }]) => `${sqlName(name)} ${type}`).join()})`,
    cells: [0, -1].map(cell),
  };
}

function named<T>(values: fc.Arbitrary<T>, maxLength: number): fc.Arbitrary<[string, T][]> {
  return fc.uniqueArray(fc.tuple(fc.constantFrom(...names), values), { minLength: 1, maxLength, selector: ([n]) => n });
}

function nested(scalars: readonly Kind[], depth: number, mapKeys: readonly Kind[]): fc.Arbitrary<Kind> {
  const scalar = fc.constantFrom(...scalars).chain(someOf);
  if (depth === 0) return scalar;
  const inner = nested(scalars, depth - 1, mapKeys);
  const maps = fc.tuple(fc.constantFrom(...mapKeys), inner).map(([key, item]) => mapOf(key, item));
  return fc.oneof(scalar, scalar, fc.oneof(inner.map(listOf), named(inner, 3).map(structOf), maps).chain(someOf));
}

/** As a person or another program might write them in a CSV file. Each is text, as far as DuckDB is concerned. */
const spellings = [
  ['10.00', '2.0', '1e3', '-0.50', '0.12345678901234567890123'],
  ['1', '-0', '9007199254740993', '123456789012345678901234567890'],
  ['00501', '52E1904', '+4712345678', '12'],
  ['TRUE', 'false', 'True'],
  ['2024-03-01', '0001-01-01'],
  ['31/01/2024', '29/02/2024'],
  ['2024-03-01 10:00:00', '2024-03-01T10:00:00.123456'],
  ['2024-03-01T10:00:00+02:00', '2024-03-01T10:00:00.5Z'],
  ['plain', 'größe 東京 🚚', 'a,"b"\tc\nd', '[1, 2.0]', ' "padded" '],
].map((texts) => kind('VARCHAR', ...texts));

const kinds = {
  any: nested([...spellable, ...others], 2, keys),
  spellable: nested(spellable, 2, keys.slice(1)),
  flat: nested(spellable, 0, []),
  spelled: fc.constantFrom(...spellings).chain(someOf),
};

export type Cells = keyof typeof kinds;

export function tables(cells: Cells): fc.Arbitrary<TableSpec> {
  const column = fc.tuple(kinds[cells], fc.constantFrom(1, 1, 7, 2100)).map(([own, run]) => ({ ...own, run }));
  return fc.record({
    count: fc.constantFrom(0, 1, 5, 40, 40, 300, 300, 2500, 4500),
    columns: named(column, 7).map((all) => all.map(([name, own]) => ({ name, ...own }))),
    idPlace: fc.nat(7),
  });
}

export function queryOf({ count, columns, idPlace }: TableSpec): string {
  const selected = columns.map(({ name, cells, run }) => {
    const cases = cells.map((cell, at) => `WHEN ${at} THEN ${cell}`).join(' ');
    return `CASE range // ${run} % ${cells.length} ${cases} END AS ${sqlName(name)}`;
  });
  return `SELECT ${selected.toSpliced(idPlace, 0, 'range::INTEGER AS id').join()}, 'n' || range AS note FROM range(${count})`;
}
