/** What the SQL front end shares with the files. Importing it loads DuckDB, so it is apart from `index.ts`. */
export { isFinerThanMs } from '@spillway/values';
export { syncFolder } from './files/output.ts';
export { openInstance, sqlName } from './duckdb/database.ts';
export { fineColumnsOf } from './files/parquet/read-plan.ts';
export { readVector, toRows } from './files/parquet/read-vector.ts';
export { plainCopy, unusableName, widen, type Shape } from './files/parquet/shape.ts';
export { sqlType, typeOf, writeVector } from './files/parquet/write-vector.ts';
export { readText, wholeLines } from './files/text.ts';
export { inputFileAt } from './files/input-file.ts';
export { hasWildcard } from './files/inputs/list-files.ts';
