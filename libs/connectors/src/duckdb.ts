/** What the SQL front end shares with the files. Importing it loads DuckDB, so it is apart from `index.ts`. */
export { isFinerThanMs } from '@spillway/values';
export { syncFolder } from './files/output.ts';
export { openInstance, sqlName } from './duckdb/database.ts';
export { fineColumnsOf } from './files/parquet/read-plan.ts';
export { appendVectors, chunkRows } from './duckdb/copy-in.ts';
export { readValues } from './duckdb/read-values.ts';
export { duckTypeOf, sqlTypeOf } from './duckdb/types.ts';
export { toJson } from './files/json/to-json.ts';
export { plainValue } from './files/writing/plain-value.ts';
export { readText, wholeLines } from './files/text.ts';
export { inputFileAt } from './files/input-file.ts';
export { hasWildcard } from './files/inputs/list-files.ts';
