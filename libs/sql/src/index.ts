export type { Connector, Table, TableDefinition } from './connectors/table.ts';
export { callService } from './functions/call-service.ts';
export { dedup } from './functions/dedup.ts';
export { weightedMerge } from './functions/weighted-merge.ts';
export { windowDiversify } from './functions/window-diversify.ts';
export { compileModules, loadSql, type SqlProgram } from './load-sql.ts';
export type { SqlFunction, SqlInput, SqlOptions } from './sql-function.ts';
export type { Row } from './tables/rows.ts';
