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

export const knownExtensions = [...formats.keys()].join(', ');

/** In lower case, with no dot. That of `orders.csv.gz` is `csv`. */
export function extensionOf(path: string): string {
  return extname(path.replace(/\.gz$/i, '')).slice(1).toLowerCase();
}

export function formatNamed(name: string): Format | undefined {
  return formats.get(name.toLowerCase());
}

export function formatOf(path: string, stated: string | undefined): Format {
  const format = formatNamed(stated ?? extensionOf(path));
  if (format) return format;
  throw new UsageError(
    stated === undefined
      ? `${path}: the extension names no known format. Use one of ${knownExtensions}, or set format.`
      : `${path}: "${stated}" is not a known format. Use one of ${knownExtensions}.`,
  );
}
