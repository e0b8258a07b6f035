import { isRow } from '@spillway/values';
import type { Fields } from '../../files/plain.ts';
import { quoted } from '../../files/problems.ts';
import type { LookupContext } from '../lookup.ts';
import { columnOf, namedOrPrimary, namesIn, quoteTable, Table, type TableColumn, type TableShape } from './catalog.ts';
import { Database, defaultTimeoutMs, type Query } from './database.ts';
import { Refusal } from './failure.ts';
import { checkOptions, optional, rule, tableRules } from './options.ts';
import type { PostgresConnector, PostgresTableOptions } from './options.ts';
import { bySameColumns, hasSameColumnsThroughout, upsert, type Batch } from './upsert.ts';

export interface PostgresSinkOptions extends PostgresTableOptions {
  /** The columns of a unique index, by which a row replaces an earlier one. Default: the primary key. */
  readonly key?: string | readonly string[];
  /** The fields to write, besides the key. Default: all, and one that is no column fails its row. */
  readonly columns?: readonly string[];
  /**
   * A table, `(key text PRIMARY KEY)`, in which each batch leaves its `ctx.idempotencyKey`. A repeat then does nothing, even
   * if its rows have been changed or deleted since.
   */
  readonly ledger?: string;
}

export interface PostgresSinkContext extends LookupContext {
  readonly idempotencyKey?: string;
}

export interface PostgresSink<Row> extends PostgresConnector {
  /** Writes all the rows or none. */
  (batch: readonly Row[], ctx?: PostgresSinkContext): Promise<void>;
}

/** "Spil" in ASCII: the first half of the advisory locks' keys, of which the table is the second. */
const lockSpace = 0x5370696c;

/**
 * A handler for `flow.sink` that upserts each batch in one transaction, so that a repeat changes nothing. Rejects with a
 * PipelineError, whose kind is `invalidData` if a row is at fault.
 */
export function postgresSink<Row extends object = object>(options: PostgresSinkOptions): PostgresSink<Row> {
  checkOptions('postgresSink', options, {
    ...tableRules,
    key: optional(rule.nameOrNames),
    columns: optional(rule.names),
    ledger: optional(rule.text),
  });
  const { ledger, timeoutMs = defaultTimeoutMs } = options;
  const table = new Table(quoteTable(options.table, options.schema));
  const database = new Database(options, table.sql);

  async function write(
    query: Query,
    shape: TableShape,
    batch: Batch,
    ctx: PostgresSinkContext | undefined,
  ): Promise<void> {
    const isOneStatement = hasSameColumnsThroughout(batch);
    // Several statements do not lock their rows in one order, so they wait until no other batch is being written.
    const lock = isOneStatement ? 'pg_advisory_xact_lock_shared' : 'pg_advisory_xact_lock';
    // Without a transaction, a statement that waits for a lock would still commit after its worker was killed. The time
    // limit frees the locks of a frozen worker before the one that takes over gives up.
    const begun = query(`
      BEGIN ISOLATION LEVEL READ COMMITTED;
      SET LOCAL idle_in_transaction_session_timeout = ${Math.ceil(timeoutMs / 2)};
      SELECT ${lock}(${lockSpace}, ${shape.oid | 0})`);
    const writeRows = async (): Promise<void> => {
      if (ledger !== undefined && !(await isFirstTime(query, quoteTable(ledger), `${table.sql} ${keyIn(ctx)}`))) return;
      for (const part of isOneStatement ? [batch] : await bySameColumns(query, batch))
        await upsert(query, table.sql, part);
    };
    await Promise.all([begun, writeRows()]);
    await query('COMMIT');
  }

  async function sink(rows: readonly Row[], ctx?: PostgresSinkContext): Promise<void> {
    if (rows.length === 0) return ctx?.signal?.throwIfAborted();
    await database.run(ctx?.signal, (query) =>
      table.use(query, (shape) => write(query, shape, batchOf(shape, rows, options), ctx)),
    );
  }
  return Object.assign(sink, { close: () => database.close() });
}

function keyIn(ctx: PostgresSinkContext | undefined): string {
  if (ctx?.idempotencyKey) return ctx.idempotencyKey;
  throw new Refusal('definition', 'NO_IDEMPOTENCY_KEY', "a sink with a ledger needs the handler's ctx. Pass it on.");
}

/** Waits for another transaction that has the same key to end. */
async function isFirstTime(query: Query, ledger: string, key: string): Promise<boolean> {
  return (await query(`INSERT INTO ${ledger} (key) VALUES ($1) ON CONFLICT (key) DO NOTHING`, [key])).rowCount === 1;
}

function batchOf(shape: TableShape, given: readonly unknown[], options: PostgresSinkOptions): Batch {
  if (!Array.isArray(given))
    throw new Refusal('definition', 'WRONG_TYPE', 'the sink takes an array of rows. Use it in flow.sink.');
  const key = namedOrPrimary(shape, 'key', options.key);
  if (key.length === 0)
    throw new Refusal(
      'definition',
      'NO_KEY',
      'it has no primary key. Add one, or set key to the columns of a unique index.',
    );
  const chosen = options.columns?.map((name) => columnOf(shape, 'columns', name));
  if (!given.every(isRow))
    throw new Refusal('invalidData', 'INVALID_ROW', 'a row is not an object. Give each a field for each column.');
  const rows = given as readonly Fields[];
  const valueIn = (row: Fields, name: string): unknown => (Object.hasOwn(row, name) ? row[name] : undefined);
  for (const { name } of key) {
    // Nulls never conflict, so a repeat would add the row again.
    if (rows.some((row) => (valueIn(row, name) ?? null) === null))
      throw new Refusal(
        'invalidData',
        'INVALID_KEY',
        `a row has no value for ${quoted(name)}, which is in the key. Give it one, or set key to other columns.`,
      );
  }
  const others = (chosen ?? columnsFor(shape, rows)).filter(
    (column) => !key.includes(column) && rows.some((row) => valueIn(row, column.name) !== undefined),
  );
  const columns = [...key, ...others];
  return { columns, keyCount: key.length, rows: rows.map((row) => columns.map(({ name }) => valueIn(row, name))) };
}

/** The table's columns, if they cover every field. */
function columnsFor(shape: TableShape, rows: readonly Fields[]): TableColumn[] {
  for (const row of rows) {
    for (const name in row) {
      if (shape.columns.has(name) || row[name] === undefined) continue;
      const message = `a row has the field ${quoted(name)}, which is no column. Add it to the table, or name the fields to write in columns. It has ${namesIn(shape)}.`;
      throw new Refusal('invalidData', 'UNKNOWN_COLUMN', message);
    }
  }
  return [...shape.columns.values()];
}
