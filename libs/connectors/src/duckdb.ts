/** What the SQL front end shares with Parquet files. Importing it loads DuckDB, so it is apart from `index.ts`. */
export { openInstance, sqlName } from './files/parquet/duckdb.ts';
export { readVector, toRows } from './files/parquet/read-vector.ts';
export { plainCopy, unusableName, widen, type Shape } from './files/parquet/shape.ts';
export { sqlType, typeOf, writeVector } from './files/parquet/write-vector.ts';
