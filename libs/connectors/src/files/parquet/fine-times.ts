import { DuckDBTypeId, type DuckDBConnection, type DuckDBType } from '@duckdb/node-api';
import { fineTime } from '@spillway/values';
import { sqlName, sqlText } from '../../duckdb/database.ts';

/** SQL that tests `value`. Undefined if no value of this type could pass. */
type Test = (value: string, type: DuckDBType) => string | undefined;

function byType(tests: Partial<Record<DuckDBTypeId, (value: string) => string>>): Test {
  return (value, { typeId }) => tests[typeId]?.(value);
}

function ofTimestamps(
  micros: (value: string) => string,
  nanos: (value: string) => string,
): Parameters<typeof byType>[0] {
  return {
    [DuckDBTypeId.TIMESTAMP]: micros,
    [DuckDBTypeId.TIMESTAMP_TZ]: micros,
    [DuckDBTypeId.TIMESTAMP_NS]: nanos,
    [DuckDBTypeId.TIMESTAMP_TZ_NS]: nanos,
  };
}

function ofInt96(test: (value: string) => string): Test {
  return (value, type) => (String(type) === 'STRUCT("date" DATE, "time" TIME_NS)' ? test(value) : undefined);
}

export const timeTests = {
  usual: {
    /** Finer than a millisecond. */
    fine: byType({
      ...ofTimestamps(
        (value) => `epoch_us(${value}) % 1000 <> 0`,
        (value) => `epoch_ns(${value}) % 1000000 <> 0`,
      ),
      [DuckDBTypeId.VARIANT]: (value) => `regexp_matches(${value}::VARCHAR, ${sqlText(fineTime.source)})`,
    }),
    /** Infinite, or beyond what a `Date` holds. */
    distant: byType({
      ...ofTimestamps(
        (value) =>
          `isinf(${value}) OR epoch_us(${value}) > 8640000000000000000 OR epoch_us(${value}) < -8640000000000000000`,
        (value) => `${value} = 'infinity' OR ${value} = '-infinity'`,
      ),
      [DuckDBTypeId.DATE]: (value) => `abs(${value} - DATE '1970-01-01') > 100000000`,
    }),
  },
  /** For the timestamps of Spark, Hive and Impala, when they are read as a date and a time. */
  int96: {
    nanos: ofInt96((value) => `nanosecond((${value}).time) % 1000 <> 0`),
    beyondNanos: ofInt96((value) => `year((${value}).date) NOT BETWEEN 1678 AND 2261`),
  },
};

/** For each test, those of the columns in which a value passes it, at any depth. One scan reads only those that could. */
export async function columnsWhere<Key extends string>(
  connection: DuckDBConnection,
  source: string,
  names: readonly string[],
  tests: Readonly<Record<Key, Test>>,
): Promise<Record<Key, string[]>> {
  const keys = Object.keys(tests) as Key[];
  const found = Object.fromEntries(keys.map((key) => [key, [] as string[]])) as Record<Key, string[]>;
  if (names.length === 0) return found;
  const empty = await connection.run(`SELECT ${names.map(sqlName).join()} FROM ${source} LIMIT 0`);
  const checks = names.flatMap((name, position) =>
    keys.flatMap((key) => {
      const sql = atAnyDepth(tests[key], sqlName(name), empty.columnType(position));
      return sql === undefined ? [] : { name, key, sql: `bool_or(${sql})` };
    }),
  );
  if (checks.length === 0) return found;
  const passed = await connection.runAndReadAll(`SELECT ${checks.map(({ sql }) => sql).join()} FROM ${source}`);
  checks.forEach(({ name, key }, at) => passed.value(at, 0) === true && found[key].push(name));
  return found;
}

function atAnyDepth(test: Test, value: string, type: DuckDBType): string | undefined {
  const ofItems = (list: string, itemType: DuckDBType): string | undefined => {
    const sql = atAnyDepth(test, 'item', itemType);
    return sql && `list_bool_or(list_transform(${list}, lambda item: ${sql}))`;
  };
  const own = test(value, type);
  if (own) return own;
  switch (type.typeId) {
    case DuckDBTypeId.LIST:
      return ofItems(value, type.valueType);
    case DuckDBTypeId.MAP:
      return anyOf([ofItems(`map_keys(${value})`, type.keyType), ofItems(`map_values(${value})`, type.valueType)]);
    case DuckDBTypeId.STRUCT:
      return anyOf(
        type.entryTypes.map((entry, at) => atAnyDepth(test, `struct_extract_at(${value}, ${at + 1})`, entry)),
      );
    default:
      return undefined;
  }
}

function anyOf(tests: readonly (string | undefined)[]): string | undefined {
  return tests.filter(Boolean).join(' OR ') || undefined;
}
