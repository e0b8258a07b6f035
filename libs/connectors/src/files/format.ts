import { extname } from 'node:path';
import { UsageError } from '@spillway/base';

export type Format = 'csv' | 'tsv' | 'json' | 'jsonl' | 'parquet';

const formats = new Map<string, Format>([
  ['csv', 'csv'],
  ['tsv', 'tsv'],
  ['json', 'json'],
  ['jsonl', 'jsonl'],
  ['ndjson', 'jsonl'],
  ['parquet', 'parquet'],
]);

export function formatOf(path: string, stated: string | undefined): Format {
  const format = formats.get((stated ?? extname(path.replace(/\.gz$/i, '')).slice(1)).toLowerCase());
  if (format) return format;
  const known = [...formats.keys()].join(', ');
  throw new UsageError(
    stated === undefined
      ? `${path}: the extension names no known format. Use one of ${known}, or set format.`
      : `${path}: "${stated}" is not a known format. Use one of ${known}.`,
  );
}
