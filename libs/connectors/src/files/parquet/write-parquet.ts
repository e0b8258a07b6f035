import { open } from 'node:fs/promises';
import { UsageError } from '@spillway/base';
import { nullVector, sliceTable, tableRows, unusableName, type Field, type Vector } from '@spillway/values';
import type { Draft } from '../output.ts';
import { quoted } from '../problems.ts';
import { vectorIn, writeSettled, type OutputTable } from '../writing/settle.ts';
import type { Source } from '../writing/source.ts';
import { GroupWriter } from './group-writer.ts';
import { JoinedFile } from './joined-file.ts';
import { RowGroup } from './row-group.ts';

/** Parquet has no file without columns. */
const noColumn: Field = { name: 'value', type: { kind: 'text' } };

export async function writeParquet(draft: Draft, source: Source): Promise<void> {
  await writeSettled(draft, source, false, async (columns, tables) => {
    checkNames(
      draft.path,
      columns.map(({ name }) => name),
    );
    const fields = columns.length > 0 ? (columns as readonly Field[]) : [noColumn];
    const output = await open(draft.file, 'w');
    try {
      const writer = await GroupWriter.open(fields, new JoinedFile(output), draft.scratch);
      await writeGroups(chunksOf(tables, draft.path), new RowGroup(fields.length), writer).finally(() =>
        writer.close(),
      );
    } finally {
      await output.close();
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

/** A vector for each column, of a bounded number of rows. */
async function* chunksOf(tables: AsyncIterable<OutputTable>, path: string): AsyncGenerator<Vector[]> {
  for await (const table of tables) {
    for (let from = 0; from < table.count; from += tableRows) {
      const part = { ...sliceTable(table, from, Math.min(from + tableRows, table.count)), before: table.before + from };
      const vectors = part.columns.map((column) => vectorIn(part, column, path));
      yield vectors.length > 0 ? vectors : [nullVector(noColumn.type, part.count)];
    }
  }
}

async function writeGroups(chunks: AsyncIterable<Vector[]>, group: RowGroup, writer: GroupWriter): Promise<void> {
  for await (const vectors of chunks) {
    for (let from = 0; from < (vectors[0] as Vector).count;) {
      from = group.addSome(vectors, from);
      if (!group.isFull) continue;
      await writer.write(group.rows);
      group.clear();
    }
  }
  if (group.count > 0 || writer.isEmpty) await writer.write(group.rows);
  await writer.finish();
}
