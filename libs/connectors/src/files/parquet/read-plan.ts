// Looks at a Parquet file's schema and times, to find a query that gives every value exactly, or to refuse the file.
import { realpath } from 'node:fs/promises';
import { DuckDBTypeId, type DuckDBConnection } from '@duckdb/node-api';
import { UsageError } from '@spillway/base';
import { openDatabase, sqlName, sqlText } from '../../duckdb/database.ts';
import type { Columns } from '../columns/columns.ts';
import { inputFileAt, type InputFile } from '../input-file.ts';
import { MissingColumns, quoted } from '../problems.ts';
import { columnsWhere, timeTests } from './fine-times.ts';

export interface Plan {
  readonly query: string;
  readonly rowCount: number;
  /** The columns whose times are given as text, since one is finer than a `Date`. */
  readonly fine: readonly string[];
}

/** DuckDB reads a decimal of more digits as a double. */
const mostDigits = 38;

const finerThanJs = new Set([
  DuckDBTypeId.DECIMAL,
  DuckDBTypeId.DATE,
  DuckDBTypeId.TIMESTAMP,
  DuckDBTypeId.TIMESTAMP_NS,
  DuckDBTypeId.TIMESTAMP_TZ,
  DuckDBTypeId.TIMESTAMP_TZ_NS,
]);

export async function planOf(connection: DuckDBConnection, file: InputFile, columns: Columns): Promise<Plan> {
  const declared = new Map(Object.entries(columns));
  const isCut = (name: string): boolean => declared.get(name) === 'timestamp' || declared.get(name) === 'date';
  const refuse = (name: string | undefined, problem: string): void => {
    if (name !== undefined) throw new UsageError(`${file.name}: column ${quoted(name)} has ${problem}`);
  };
  const pattern = await patternOf(connection, file);
  const source = (int96 = 'timestamp'): string =>
    `read_parquet(${pattern}, hive_partitioning = false, int96_as = '${int96}')`;
  const empty = await connection.run(`FROM ${source()} LIMIT 0`);
  const names = empty.columnNames();
  const missing = [...declared.keys()].filter((name) => !names.includes(name));
  if (missing.length > 0) {
    const problem = `there is no column ${missing.map(quoted).join(' or ')}, only ${names.map(quoted).join(', ')}`;
    throw new MissingColumns(`${file.name}: ${problem}. Correct columns.`, missing);
  }

  const stored = await storedTypesOf(connection, pattern, names);
  refuse(
    stored.wide.find((name) => declared.get(name) !== 'number'),
    `decimals of over ${mostDigits} digits, which cannot be read exactly. Export them as text or with fewer digits, or declare the column number to have them rounded.`,
  );
  const { fine, distant } = await columnsWhere(connection, source(), names, timeTests.usual);
  refuse(
    distant.find((name) => declared.get(name) !== 'text'),
    'a date that is infinite, or beyond what a Date holds. Declare its column text.',
  );
  const int96 = stored.int96.filter((name) => !isCut(name));
  const { nanos, beyondNanos } = await columnsWhere(connection, source('struct'), int96, timeTests.int96);
  refuse(
    nanos.find((name) => beyondNanos.includes(name)),
    'times with nanoseconds, and also one outside the years 1678 to 2261, and no type holds both. Export it with microseconds, or declare it timestamp to have it cut to milliseconds.',
  );

  const selected = names.map((name, position) => {
    // DuckDB spells out what is declared as text, before a Date or a number can lose digits of it.
    const isSpelled = finerThanJs.has(empty.columnTypeId(position)) || distant.includes(name);
    const cast = isSpelled && declared.get(name) === 'text' ? '::VARCHAR' : '';
    return `${nanos.includes(name) ? 'nanos' : 'usual'}.${sqlName(name)}${cast} AS ${sqlName(name)}`;
  });
  if (declared.size > 0) await connection.run(`SET TimeZone = 'UTC'`);
  // One setting holds for all of a scan's columns, and the others may have years that nanoseconds do not reach.
  const joined = nanos.length > 0 ? ` POSITIONAL JOIN ${source('timestamp_ns')} nanos` : '';
  return {
    query: `SELECT ${selected.join(', ')} FROM ${source()} usual${joined}`,
    rowCount: Number((await connection.runAndReadAll(`SELECT count(*) FROM ${source()}`)).value(0, 0)),
    fine: [...fine, ...nanos].filter((name) => !isCut(name)),
  };
}

/** The columns whose times `readParquet` gives as text. */
export async function fineColumnsOf(path: string): Promise<readonly string[]> {
  const { connection, close } = await openDatabase();
  try {
    return (await planOf(connection, await inputFileAt(path), {})).fine;
  } finally {
    close();
  }
}

/** DuckDB takes a path as a pattern, so this is one that matches only the file. */
async function patternOf(connection: DuckDBConnection, { name, path }: InputFile): Promise<string> {
  const file = await realpath(path);
  const pattern = sqlText(file.replace(/[*?[]/g, '[$&]'));
  const matches = (await connection.runAndReadAll(`FROM glob(${pattern})`)).getRows().flat();
  if (matches.length === 1 && matches[0] === file) return pattern;
  throw new UsageError(`${name}: a Parquet path cannot mix a backslash with *, ? or [. Rename the file.`);
}

/** The columns that hold, at any depth, a stored type that DuckDB would round. */
async function storedTypesOf(
  connection: DuckDBConnection,
  pattern: string,
  names: readonly string[],
): Promise<{ wide: string[]; int96: string[] }> {
  const query = `SELECT num_children, precision, type FROM parquet_schema(${pattern}) OFFSET 1`;
  const [wide, int96] = [new Set<string>(), new Set<string>()];
  // After the root, the schema lists each column and then all that is nested in it.
  let [position, nestedLeft] = [-1, 0];
  for (const [children, precision, type] of (await connection.runAndReadAll(query)).getRows()) {
    if (nestedLeft === 0) position++;
    else nestedLeft--;
    nestedLeft += Number(children);
    if (Number(precision) > mostDigits) wide.add(names[position] as string);
    if (type === 'INT96') int96.add(names[position] as string);
  }
  return { wide: [...wide], int96: [...int96] };
}
