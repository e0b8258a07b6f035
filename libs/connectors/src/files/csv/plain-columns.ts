// DuckDB sorts each column's cells into a few plain kinds. All cells of a kind have the same effect on a survey, so
// an example of each kind settles the column's type, and JavaScript need not look at its cells.
import type { DuckDBConnection } from '@duckdb/node-api';
import { addTo, UsageError } from '@spillway/base';
import { sqlText } from '../../duckdb/database.ts';
import { mayBeTyped } from '../columns/spellings.ts';
import type { ReadOptions } from '../options.ts';
import { code, ColumnSurvey } from './column-survey.ts';
import { asText, type ColumnReader } from './column-types.ts';
import type { HeaderColumn } from './header.ts';

interface Kind {
  readonly family: 'number' | 'time' | 'boolean';
  /** The cell of this kind that asks most of a survey. */
  readonly example: string;
  readonly pattern: string;
  /** What else must hold, in SQL, with `§` for the cell. */
  readonly check?: string;
  /** The type in which our writer spells such a cell as it is. */
  readonly ownIn?: string;
}

const day = '\\d{4}-\\d\\d-\\d\\d';
const clock = `${day}[T ]([01]\\d|2[0-3]):[0-5]\\d:[0-5]\\d`;
const fractions = { '': '(\\.\\d{1,3}0*)?', '.000001': '\\.\\d{3}([1-9]\\d{0,2}|0[1-9]\\d?|00[1-9])0*' };
const zones = { '': '', Z: '(Z|[-+](0\\d|1[0-4])(:[0-5]\\d)?)' };
const casts = (type: string): string => `TRY_CAST(§ AS ${type}) IS NOT NULL`;

const decimal: Kind = {
  family: 'number',
  example: '45322.5',
  pattern: '-?(0|[1-9]\\d{0,14})(\\.\\d+|(\\.\\d+)?e[-+]\\d\\d)',
  // A double holds any 15 digits.
  check: 'CASE WHEN strlen(§) <= 16 THEN true ELSE TRY_CAST(§ AS DOUBLE)::VARCHAR = § END',
};

const kinds: readonly Kind[] = [
  { family: 'number', example: '45322', pattern: '0|-?[1-9]\\d{0,14}', ownIn: 'int64' },
  {
    family: 'number',
    example: '9007199254740993',
    pattern: '-?[1-9]\\d{15,18}',
    check: casts('BIGINT'),
    ownIn: 'int64',
  },
  decimal,
  { family: 'boolean', example: 'true', pattern: 'true|false', ownIn: 'boolean' },
  { family: 'boolean', example: 'TRUE', pattern: 'TRUE|FALSE|True|False' },
  { family: 'time', example: '2024-01-31', pattern: day, check: casts('DATE'), ownIn: 'date' },
  ...Object.entries(fractions).flatMap(([fraction, digits]) =>
    Object.entries(zones).map(([zone, offset]): Kind => {
      const example = `2024-01-31 10:00:00${fraction}${zone}`;
      return { family: 'time', example, pattern: clock + digits + offset, check: casts('TIMESTAMP') };
    }),
  ),
];

/** Numbers for the cells of no kind: those that can only be text, those that make their column text, and the rest. */
const [words, codes, others] = [kinds.length, kinds.length + 1, kinds.length + 2];
const kindsPerColumn = others + 1;

export interface SampledColumn extends HeaderColumn {
  /** Its cell in SQL, which is null for those in `nullValues`. */
  readonly sql: string;
  /** Its first cell that is not null, if the sample has one. */
  readonly first: string | undefined;
}

export interface PlainColumn extends ColumnReader {
  /** Whether our writer spells every cell as the file does. */
  readonly isOwnSpelling?: boolean;
}

export interface Census {
  readonly rowCount: number;
  /** DuckDB can cast each of these to its type. Undefined for a column whose every cell must be surveyed. */
  readonly plain: readonly (PlainColumn | undefined)[];
}

/** Reads `source` once. Rejects with DuckDB's error if that cannot parse it. */
export async function takeCensus(
  connection: DuckDBConnection,
  source: string,
  columns: readonly SampledColumn[],
  delimiter: string,
  options: ReadOptions,
): Promise<Census> {
  const hasPoints = options.decimal ? options.decimal === '.' : delimiter !== ';';
  const usable = kinds.filter((kind) => (kind === decimal ? hasPoints : kind.family !== 'time' || !options.dateFormat));
  // A test takes megabytes in DuckDB. So in a wide table, the columns that need the same one take turns in it, which is slower.
  const isWide = columns.length > 8;
  const groups = new Map<string, number[]>();
  columns.forEach(({ declared, first }, at) => {
    if (declared !== 'text') addTo(groups, kindSql(first, usable, options) + (isWide ? '' : ` /* ${at} */`), at);
  });
  const inTurn = (items: readonly unknown[]): string => (isWide ? `unnest([${items.join(', ')}])` : items.join());
  const cells = [...groups.values()].flatMap((places, group) => [
    `${inTurn(places.map((at) => columns[at]?.sql))} AS cell${group}`,
    `${inTurn(places.map((at) => at * kindsPerColumn))} AS base${group}`,
  ]);
  const tallies = [...groups.keys()].map(
    (sql, group) => `histogram(base${group} + ${sql.replaceAll('§', `cell${group}`)})`,
  );
  const rows = `SELECT ${[`${inTurn([true])} AS isRow`, ...cells].join(', ')} FROM ${source}`;
  const result = await connection.runAndReadAll(`SELECT ${['count(isRow)', ...tallies].join(', ')} FROM (${rows})`);
  const [rowCount, ...found] = result.getRowsJS()[0] as [bigint, ...({ key: number; value: bigint }[] | null)[]];
  const counts = columns.map(() => new Map<number, number>());
  for (const { key, value } of found.flatMap((tally) => tally ?? [])) {
    counts[Math.floor(key / kindsPerColumn)]?.set(key % kindsPerColumn, Number(value));
  }
  const plain = columns.map((column, at) => conclude(column, counts[at] as Map<number, number>, delimiter, options));
  return { rowCount: Number(rowCount), plain };
}

/** The kind of the cell `§`. Each test takes time, so it tries only the family of the first cell, and that cell's kind first. */
function kindSql(first: string | undefined, usable: readonly Kind[], { dateFormat }: ReadOptions): string {
  const likely = usable.filter(({ pattern }) => first !== undefined && new RegExp(`^(${pattern})$`).test(first));
  const tried = new Set([
    ...likely,
    ...usable.filter(({ family }) => first === undefined || family === likely[0]?.family),
  ]);
  const matches = (pattern: string): string => `regexp_full_match(§, ${sqlText(pattern)})`;
  const cases = [...tried].map(
    (kind) => `WHEN ${matches(kind.pattern)} AND ${kind.check ?? 'true'} THEN ${kinds.indexOf(kind)}`,
  );
  if (!dateFormat) cases.push(`WHEN NOT regexp_matches(§, ${sqlText(`^(${mayBeTyped})`)}, 'i') THEN ${words}`);
  return `CASE WHEN § IS NULL THEN NULL ${cases.join(' ')} WHEN ${matches(code.source)} THEN ${codes} ELSE ${others} END`;
}

function conclude(
  column: SampledColumn,
  counts: ReadonlyMap<number, number>,
  delimiter: string,
  options: ReadOptions,
): PlainColumn | undefined {
  const total = [...counts.values()].reduce((sum, count) => sum + count, 0);
  if (!column.declared && (counts.has(codes) || (counts.get(words) ?? 0) * 2 >= total)) return asText;
  const found = [...counts.keys()].map((at) => kinds[at]);
  if (!found.every((kind) => kind !== undefined) || new Set(found.map(({ family }) => family)).size > 1)
    return undefined;
  const survey = new ColumnSurvey(column, options);
  for (const text of [column.first, ...found.map(({ example }) => example)]) if (text) survey.add(text, 0);
  try {
    const { type, isFine } = survey.conclude('', delimiter);
    const isTime = type.kind === 'date' || type.kind === 'timestamp';
    const needsDigits = type.kind === 'decimal' || (type.kind === 'int64' && column.declared === 'number');
    if (needsDigits || (isTime && options.dateFormat)) return undefined;
    return { type, isFine, isOwnSpelling: found.every(({ ownIn }) => ownIn === type.kind) };
  } catch (error) {
    // Only the real cells can say whether the column is refused, and at which line.
    if (error instanceof UsageError) return undefined;
    throw error;
  }
}
