import { DuckDBTypeId, type DuckDBType } from '@duckdb/node-api';
import { itemOf } from '../tables/columns.ts';

const scalars: Partial<Record<DuckDBTypeId, string>> = {
  [DuckDBTypeId.TINYINT]: 'INT',
  [DuckDBTypeId.SMALLINT]: 'INT',
  [DuckDBTypeId.INTEGER]: 'INT',
  [DuckDBTypeId.BIGINT]: 'BIGINT',
  [DuckDBTypeId.HUGEINT]: 'BIGINT',
  [DuckDBTypeId.FLOAT]: 'DOUBLE',
  [DuckDBTypeId.DOUBLE]: 'DOUBLE',
  [DuckDBTypeId.DECIMAL]: 'DOUBLE',
  [DuckDBTypeId.BOOLEAN]: 'BOOLEAN',
  [DuckDBTypeId.VARCHAR]: 'VARCHAR',
  [DuckDBTypeId.UUID]: 'VARCHAR',
  [DuckDBTypeId.TIMESTAMP]: 'TIMESTAMP',
  [DuckDBTypeId.TIMESTAMP_TZ]: 'TIMESTAMP',
  [DuckDBTypeId.DATE]: 'DATE',
};

/** Undefined for a type that cannot be declared, which the next query then infers from the values. */
export function fromDuckDb(type: DuckDBType): string | undefined {
  if (type.alias === 'JSON') return undefined;
  if (type.typeId === DuckDBTypeId.DECIMAL && type.scale === 0) return 'BIGINT';
  if (type.typeId !== DuckDBTypeId.LIST) return scalars[type.typeId];
  const item = fromDuckDb(type.valueType);
  return item && `ARRAY<${item}>`;
}

export function toDuckDb(type: string): string {
  const item = itemOf(type);
  return item === undefined ? type : `${toDuckDb(item)}[]`;
}
