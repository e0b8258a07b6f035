import { DuckDBTypeId, type DuckDBType } from '@duckdb/node-api';
import { itemOf } from '../tables/columns.ts';

const scalars: Partial<Record<DuckDBTypeId, string>> = {
  [DuckDBTypeId.TINYINT]: 'INT',
  [DuckDBTypeId.SMALLINT]: 'INT',
  [DuckDBTypeId.INTEGER]: 'INT',
  [DuckDBTypeId.BIGINT]: 'BIGINT',
  [DuckDBTypeId.HUGEINT]: 'HUGEINT',
  [DuckDBTypeId.FLOAT]: 'REAL',
  [DuckDBTypeId.DOUBLE]: 'DOUBLE',
  [DuckDBTypeId.BOOLEAN]: 'BOOLEAN',
  [DuckDBTypeId.VARCHAR]: 'VARCHAR',
  [DuckDBTypeId.UUID]: 'VARCHAR',
  [DuckDBTypeId.TIMESTAMP]: 'TIMESTAMP',
  [DuckDBTypeId.TIMESTAMP_TZ]: 'TIMESTAMPTZ',
  [DuckDBTypeId.DATE]: 'DATE',
  [DuckDBTypeId.TIME]: 'TIME',
  [DuckDBTypeId.INTERVAL]: 'INTERVAL',
};

/** Undefined for a type that the next query must infer from the values. */
export function fromDuckDb(type: DuckDBType): string | undefined {
  if (type.alias === 'JSON') return undefined;
  if (type.typeId === DuckDBTypeId.DECIMAL) return `DECIMAL(${type.width},${type.scale})`;
  if (type.typeId !== DuckDBTypeId.LIST && type.typeId !== DuckDBTypeId.ARRAY) return scalars[type.typeId];
  const item = fromDuckDb(type.valueType);
  return item && `ARRAY<${item}>`;
}

export function toDuckDb(type: string): string {
  const item = itemOf(type);
  return item === undefined ? type : `${toDuckDb(item)}[]`;
}

type Spelling = (value: unknown) => unknown;

/** For a type whose values DuckDB only takes back exactly from text: what makes that text. */
export function spellingOf(type: string): Spelling | undefined {
  const itemType = itemOf(type);
  if (itemType !== undefined) {
    const spell = spellingOf(itemType);
    return spell && ((items) => (items as unknown[]).map((item) => (item === null ? null : spell(item))));
  }
  if (type !== 'INTERVAL') return /^(DECIMAL|HUGEINT)/.test(type) ? String : undefined;
  return (value) => {
    const { months, days, micros } = value as Record<string, number | bigint>;
    return `${months} months ${days} days ${micros} microseconds`;
  };
}
