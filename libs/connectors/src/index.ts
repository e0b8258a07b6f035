export { parseColumns, type Columns, type ColumnType } from './files/columns/columns.ts';
export { formatOf, type Format } from './files/format.ts';
export { listFiles, type ListOptions, type Paths } from './files/inputs/list-files.ts';
export { parseJson } from '@spillway/values';
export { toJson } from './files/json/to-json.ts';
export { withEdits } from './files/json/with-edits.ts';
export type { ReadOptions, WriteOptions } from './files/options.ts';
export { readInput, readRows } from './files/read.ts';
export { checkOutput, writeRows } from './files/write.ts';
export { fetchJson } from './lookups/http/fetch-json.ts';
export { httpLookup, type HttpLookup, type HttpLookupOptions } from './lookups/http/http-lookup.ts';
export type { FetchJsonOptions } from './lookups/http/request.ts';
export type { LookupContext, LookupKey } from './lookups/lookup.ts';
export { postgresLookup, type PostgresLookup, type PostgresLookupOptions } from './lookups/postgres/lookup.ts';
export { postgresSearch, type PostgresSearch, type PostgresSearchOptions } from './lookups/postgres/search.ts';
export { postgresSink, type PostgresSink, type PostgresSinkOptions } from './lookups/postgres/sink.ts';
export { postgresSource, type PostgresSource, type PostgresSourceOptions } from './lookups/postgres/source.ts';
export {
  redisLookup,
  type RedisLookup,
  type RedisLookupOptions,
  type RedisPutOptions,
} from './lookups/redis/redis-lookup.ts';
