import { existsSync } from 'node:fs';
import { basename, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { hasWildcard } from '@spillway/connectors/duckdb';
import type { Context } from '@spillway/graph';
import { PipelineError, UsageError } from '@spillway/base';
import { checkOutput, formatOf, readRows, writeRows } from 'spillway/connectors';
import { renamed } from '../tables/align.ts';
import { castTo } from '../tables/cast.ts';
import { identityOf } from '../tables/identity.ts';
import { spellingIn } from '../tables/names.ts';
import { cell, namesIn, type Row } from '../tables/rows.ts';
import { cellTypesOf } from './cell-types.ts';
import { replaceOnce } from './file-journal.ts';
import { checkOptions } from './options.ts';
import { refuseRounding } from './rounding.ts';
import type { Connector } from './table.ts';

export const filesystem: Connector = {
  openTable({ columns, primaryKey, options, directory }) {
    const given = checkOptions(options, 'path', ['format', 'delimiter', 'encoding', 'date-format']);
    const path = given.startsWith('file:') ? fileURLToPath(given) : resolve(directory, given);
    const format = formatOf(path, options.format);
    const { delimiter, encoding, 'date-format': dateFormat } = options;
    const reading = { format, delimiter, encoding, dateFormat };
    // Made now, so that a wrong option is found when the SQL loads.
    const stream = readRows(path, reading);
    const hasTypes = format !== 'csv' && format !== 'tsv';

    async function read(signal: AbortSignal, header?: true): Promise<Row[]> {
      const batches: Row[][] = [];
      try {
        const rows = hasTypes
          ? stream
          : readRows(path, { ...reading, header, columns: await cellTypesOf(path, columns, reading) });
        for await (const batch of rows.batches()) {
          signal.throwIfAborted();
          batches.push(batch);
        }
      } catch (error) {
        if (!(error instanceof UsageError)) throw error;
        throw new PipelineError(error.message, { kind: existsSync(path) ? 'invalidData' : 'notFound' });
      }
      return batches.flat();
    }

    /** A title is no row, so it would not be written back. */
    async function readWhole(signal: AbortSignal): Promise<Row[]> {
      try {
        return await read(signal, true);
      } catch (error) {
        if (hasTypes || !(error instanceof PipelineError)) throw error;
        // Any other fault fails this read too, which names it.
        await read(signal);
        throw new PipelineError(
          `${path} has lines above its header, which an INSERT would remove. Remove them, or INSERT into another file.`,
          { kind: 'invalidData', code: 'SQL_INEXACT' },
        );
      }
    }

    async function insert(rows: Row[], ctx: Context): Promise<void> {
      if (hasWildcard(basename(path)) && !existsSync(path)) {
        throw new UsageError(`${path} is a pattern, which can be read but not written. INSERT into one file.`);
      }
      await checkOutput(path, { format });
      await replaceOnce(path, ctx, () => rewrite(rows, ctx.signal));
    }

    async function rewrite(rows: Row[], signal: AbortSignal): Promise<void> {
      const kept = existsSync(path) ? await readWhole(signal) : [];
      if (kept.length > 0) await refuseRounding(path, format, kept);
      const names = namesIn(kept);
      const spell = (name: string): string => spellingIn(names, name) ?? name;
      const given = Object.keys(columns).map((name) => ({ name, type: undefined }));
      const added = renamed(
        rows,
        given,
        given.map(({ name, type }) => ({ name: spell(name), type })),
      );
      const all =
        primaryKey === undefined ? [...kept, ...added] : upsert(kept, added, spell(primaryKey), columns[primaryKey]);
      await writeRows(path, all, { format, signal });
    }

    // The file would be written back in another dialect, which these options would then misread.
    const isWritable = delimiter === undefined && encoding === undefined && dateFormat === undefined;
    return {
      location: path,
      read: ({ signal }) => read(signal),
      insert: isWritable ? insert : undefined,
    };
  },
};

function upsert(kept: readonly Row[], rows: readonly Row[], key: string, type: string | undefined): Row[] {
  // JSON holds a time as text.
  const cast = castTo(type);
  const idOf = (row: Row): string => identityOf(cast(cell(row, key)) ?? cell(row, key));
  const added = new Map(rows.map((row) => [idOf(row), row]));
  return [...kept.filter((row) => !added.has(idOf(row))), ...added.values()];
}
