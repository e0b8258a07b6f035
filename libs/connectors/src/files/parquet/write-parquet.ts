import { open } from 'node:fs/promises';
import { DuckDBDataChunk, type DuckDBInstance } from '@duckdb/node-api';
import { UsageError } from '@spillway/base';
import { nullVector, sliceTable, unusableName, type Field, type Vector } from '@spillway/values';
import { chunkRows } from '../../duckdb/copy-in.ts';
import { openInstance } from '../../duckdb/database.ts';
import { duckTypeOf } from '../../duckdb/types.ts';
import type { Draft } from '../output.ts';
import { quoted } from '../problems.ts';
import { vectorIn, writeSettled, type OutputTable } from '../writing/settle.ts';
import type { Source } from '../writing/source.ts';
import { JoinedFile } from './joined-file.ts';
import { inPieces, RowGroup } from './row-group.ts';

/** One is filled while DuckDB writes the other. */
const groupsAtOnce = 2;

/** Parquet has no file without columns. */
const noColumn: Field = { name: 'value', type: { kind: 'text' } };

/**
 * Each row group goes into a table in memory, which DuckDB writes to a file on its own thread while the next is filled, and these
 * files are joined. A table function would be simpler, but DuckDB's thread then waits for this one, and process.exit() waits for
 * DuckDB's for ever. One table on disk would take twice the work, and none of it could overlap.
 */
export async function writeParquet(draft: Draft, source: Source): Promise<void> {
  await writeSettled(draft, source, false, async (columns, tables) => {
    checkNames(
      draft.path,
      columns.map(({ name }) => name),
    );
    const fields = columns.length > 0 ? (columns as readonly Field[]) : [noColumn];
    const instance = await openInstance();
    try {
      const output = await open(draft.file, 'w');
      await writeGroups(instance, fields, chunksOf(tables, draft.path), new JoinedFile(output), draft.scratch).finally(
        () => output.close(),
      );
    } finally {
      instance.closeSync();
    }
  });
}

function checkNames(path: string, names: readonly string[]): void {
  const name = unusableName(names);
  if (name === undefined) return;
  throw new UsageError(
    `${path}: the column name ${quoted(name)} is empty, holds a NUL or differs from another only in letter case. ` +
      'Rename it, or write JSON Lines.',
  );
}

/** A vector for each column, of no more rows than DuckDB takes at once. */
async function* chunksOf(tables: AsyncIterable<OutputTable>, path: string): AsyncGenerator<Vector[]> {
  for await (const table of tables) {
    for (let from = 0; from < table.count; from += chunkRows) {
      const part = { ...sliceTable(table, from, Math.min(from + chunkRows, table.count)), before: table.before + from };
      const vectors = part.columns.map((column) => vectorIn(part, column, path));
      yield* inPieces(vectors.length > 0 ? vectors : [nullVector(noColumn.type, part.count)]);
    }
  }
}

async function writeGroups(
  instance: DuckDBInstance,
  fields: readonly Field[],
  chunks: AsyncIterable<Vector[]>,
  file: JoinedFile,
  scratch: string,
): Promise<void> {
  const chunk = DuckDBDataChunk.create(fields.map(({ type }) => duckTypeOf(type)));
  /** For each group that has been filled, oldest first: when it has been added to the file. */
  const writing: Promise<void>[] = [];
  let group: RowGroup | undefined;
  let groupCount = 0;
  const write = (full: RowGroup): void => {
    const path = `${scratch}-${groupCount++ % groupsAtOnce}`;
    const [written, earlier] = [full.write(path), writing.at(-1)];
    const added = written.finally(() => earlier).then(() => file.add(path));
    // A failure is reported when it is waited for.
    added.catch(() => undefined);
    writing.push(added);
  };
  try {
    for await (const vectors of chunks) {
      if (writing.length === groupsAtOnce) await writing.shift();
      group ??= await RowGroup.open(instance, fields);
      group.append(chunk, vectors);
      if (!group.isFull) continue;
      write(group);
      group = undefined;
    }
    if (group || groupCount === 0) write(group ?? (await RowGroup.open(instance, fields)));
    group = undefined;
    await writing.at(-1);
    await file.finish();
  } finally {
    group?.discard();
    await Promise.allSettled(writing);
    // The garbage collector cannot see this memory, and would be slow to free it.
    chunk.reset();
  }
}
