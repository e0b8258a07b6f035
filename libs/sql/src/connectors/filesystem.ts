import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { PipelineError, UsageError } from '@spillway/protocol';
import pLimit, { type LimitFunction } from 'p-limit';
import { formatOf, readRows, writeRows, type ColumnType } from 'spillway/connectors';
import { identityOf } from '../functions/arguments.ts';
import { cell, columnIn, type Row } from '../tables/rows.ts';
import { checkOptions } from './options.ts';
import type { Connector } from './table.ts';

const textTypes: Readonly<Record<string, ColumnType>> = {
  INT: 'integer',
  BIGINT: 'integer',
  DOUBLE: 'number',
  BOOLEAN: 'boolean',
  VARCHAR: 'text',
  TIMESTAMP: 'timestamp',
  DATE: 'date',
};

/** An INSERT replaces its file, so those of one path take turns. */
const writers = new Map<string, LimitFunction>();

export const filesystem: Connector = {
  openTable({ columns, primaryKey, options, directory }) {
    const given = checkOptions(options, 'path', ['format', 'delimiter', 'encoding', 'date-format']);
    const path = given.startsWith('file:') ? fileURLToPath(given) : resolve(directory, given);
    const format = formatOf(path, options.format);
    const { delimiter, encoding, 'date-format': dateFormat } = options;
    const declared = Object.entries(columns).map(([name, type]) => [name, textTypes[type] ?? 'json'] as const);
    const hasTypes = format !== 'csv' && format !== 'tsv';
    const stream = readRows(path, {
      format,
      delimiter,
      encoding,
      dateFormat,
      columns: hasTypes ? undefined : Object.fromEntries(declared),
    });

    async function read(signal: AbortSignal): Promise<Row[]> {
      const batches: Row[][] = [];
      try {
        for await (const batch of stream.batches()) {
          signal.throwIfAborted();
          batches.push(batch);
        }
      } catch (error) {
        if (!(error instanceof UsageError)) throw error;
        throw new PipelineError(error.message, { kind: existsSync(path) ? 'invalidData' : 'notFound' });
      }
      return batches.flat();
    }

    async function insert(rows: Row[], signal: AbortSignal): Promise<void> {
      const kept = existsSync(path) ? await read(signal) : [];
      await writeRows(path, primaryKey === undefined ? [...kept, ...rows] : upsert(kept, rows, primaryKey), {
        format,
        signal,
      });
    }

    const writer = writers.get(path) ?? pLimit(1);
    writers.set(path, writer);
    // The file would be written back in another dialect, which these options would then misread.
    const isWritable = delimiter === undefined && encoding === undefined && dateFormat === undefined;
    return {
      read: ({ signal }) => read(signal),
      insert: isWritable ? (rows, { signal }) => writer(insert, rows, signal) : undefined,
    };
  },
};

function upsert(kept: readonly Row[], rows: readonly Row[], key: string): Row[] {
  const added = new Map(rows.map((row) => [identityOf(cell(row, key)), row]));
  const keptKey = columnIn(kept, key, 'The file');
  return [...kept.filter((row) => !added.has(identityOf(cell(row, keptKey)))), ...added.values()];
}
