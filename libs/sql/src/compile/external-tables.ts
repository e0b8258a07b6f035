import { suggest, type Context } from '@spillway/graph';
import { PipelineError } from '@spillway/base';
import { inBatches } from '@spillway/values';
import { closing, storedRows, type External } from '../connectors/external.ts';
import { errorAt, type SourceLocation } from '../syntax/location.ts';
import type { Insert } from '../syntax/statements.ts';
import { lineUp, observe, renamed, spelled } from '../tables/align.ts';
import { describe, namesOf, type Column } from '../tables/columns.ts';
import { conform } from '../tables/conform.ts';
import { spellingIn } from '../tables/names.ts';
import { misfit, rowsIn, type Row } from '../tables/rows.ts';
import type { Cached, StatementBuilder } from './statement-builder.ts';

/** Each statement reads a table for itself, so that a failed read belongs to that statement's branch. */
function planRead(builder: StatementBuilder, external: External, location: SourceLocation): Cached {
  const { name, columns, primaryKey, table } = external;
  if (!table.read) {
    const use = table.getMany
      ? `Join it by its key: FROM t JOIN ${name} ON t.x = ${name}.${primaryKey}`
      : table.search
        ? `Search it: FROM q JOIN ${name} ON 1=1 ORDER BY ip(q.e, ${name}.e) LIMIT 10`
        : 'It only takes INSERT';
    throw errorAt(location, `The table ${name} cannot be read whole. ${use}.`);
  }
  builder.effects.read(external);
  const read = closing(external, async (_: object, ctx: Context) => {
    const batches: object[][] = [];
    for await (const batch of inBatches((await table.read?.(ctx)) ?? [], { rows: 10_000, bytes: Infinity }))
      batches.push(batch);
    return storedRows(external, batches.flat(), false);
  });
  const work = builder.add({
    reads: [],
    add: ({ flow, name, options }) => flow.step(name, {}, read, { ...options, onReplay: 'rerun' }),
  });
  return { work, columns };
}

export function cachedOf(builder: StatementBuilder, found: Cached | External, location: SourceLocation): Cached {
  return 'work' in found ? found : planRead(builder, found, location);
}

export function planInsert(builder: StatementBuilder, insert: Insert, source: Cached): void {
  const { location } = insert.table;
  const external = builder.table(insert.table);
  if ('work' in external)
    throw errorAt(
      location,
      `${insert.table.text} is a cached table. INSERT into one that CREATE TABLE declares, or use UNION ALL.`,
    );
  const { name, columns, primaryKey, table } = external;
  if (!table.insert) throw errorAt(location, `The table ${name} takes no INSERT. Write to another table.`);
  builder.effects.write(external);

  const wanted = listedColumns(insert, external) ?? columns;
  const mismatch = (given: readonly Column[]): string =>
    `The INSERT gives ${describe(given)}, but ${name} takes ${describe(wanted ?? [])}. SELECT one value for each column.`;
  if (wanted && source.columns && source.columns.length !== wanted.length)
    throw errorAt(insert.source.location, mismatch(source.columns));

  function underWanted(rows: Row[]): Row[] {
    if (!wanted) return rows;
    const given = source.columns ? spelled(source.columns, rows) : lineUp(observe(rows), wanted, 'either');
    if (!given) throw misfit(mismatch(observe(rows)));
    return renamed(rows, given, wanted);
  }
  const write = closing(external, async (value: unknown, ctx: Context) => {
    const given = rowsIn(value, 'What is inserted');
    if (given.length === 0) return 0;
    const what = `What is inserted into ${name}`;
    const rows = columns ? conform(underWanted(given), columns, { what, isSparse: true }) : underWanted(given);
    const keyless = columns && primaryKey ? rows.findIndex((row) => row[primaryKey] === null) : -1;
    if (keyless >= 0) {
      const problem = `has no ${primaryKey} in row ${keyless + 1}, and that is its primary key`;
      throw new PipelineError(`${what} ${problem}. Give one, or leave the row out.`, {
        kind: 'invalidData',
        code: 'INVALID_KEY',
      });
    }
    await table.insert?.(rows, ctx);
    return rows.length;
  });
  builder.add({
    reads: [source.work],
    add: ({ flow, name, options, ref }) => flow.step(name, ref(source.work), write, options),
  });
}

function listedColumns({ columns: listed }: Insert, { columns }: External): Column[] | undefined {
  return listed?.map(({ text, location }) => {
    const name = columns ? spellingIn(namesOf(columns), text) : text;
    if (name === undefined)
      throw errorAt(location, `There is no column '${text}'. ${suggest(text, namesOf(columns ?? []))}`);
    return { name, type: undefined };
  });
}
