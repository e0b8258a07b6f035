import duckdb, { type Database } from '@duckdb/node-bindings';
import type { Field, Vector } from '@spillway/values';
import { openAhead, openForBindings, sqlText } from '../../duckdb/database.ts';
import { RowsStatement } from '../../duckdb/rows-statement.ts';
import type { JoinedFile } from './joined-file.ts';
import { mostRows } from './row-group.ts';

const groupsAtOnce = 2;

const settings = { threads: String(groupsAtOnce + 1) };

/** Lets DuckDB start while the rows are still being made. */
export function prepareToWrite(): void {
  openAhead(settings);
}

const options = `FORMAT parquet, ROW_GROUP_SIZE ${mostRows}, USE_TMP_FILE false`;

/**
 * Has DuckDB write each row group to a file, on its own threads, and joins these files. One statement for the whole file would
 * have to wait for rows inside a call to this thread, which cannot wait.
 */
export class GroupWriter {
  readonly #statements: RowsStatement[] = [];
  /** For the latest groups, oldest first: when each has been added to the file. */
  readonly #writing: Promise<void>[] = [];
  #groupCount = 0;

  private constructor(
    private readonly database: Database,
    private readonly fields: readonly Field[],
    private readonly file: JoinedFile,
    private readonly scratch: string,
  ) {}

  static async open(fields: readonly Field[], file: JoinedFile, scratch: string): Promise<GroupWriter> {
    // DuckDB counts the thread that asks as one of them.
    return new GroupWriter(await openForBindings(settings), fields, file, scratch);
  }

  get isEmpty(): boolean {
    return this.#groupCount === 0;
  }

  /** `rows` is a struct with the fields. It resolves once they are no longer needed, and a later call may report their failure. */
  async write(rows: Vector): Promise<void> {
    if (this.#writing.length === groupsAtOnce) await this.#writing.shift();
    const turn = this.#groupCount++ % groupsAtOnce;
    const path = `${this.scratch}-${turn}`;
    const sqlOf = (query: string): string => `COPY (${query}) TO ${sqlText(path)} (${options})`;
    const statement = (this.#statements[turn] ??= await RowsStatement.prepare(this.database, this.fields, sqlOf));
    const [{ taken, done }, earlier] = [statement.run(rows), this.#writing.at(-1)];
    const added = done.finally(() => earlier).then(() => this.file.add(path));
    added.catch(() => undefined);
    this.#writing.push(added);
    await taken;
  }

  /** At least one group must have been written. */
  async finish(): Promise<void> {
    await this.#writing.at(-1);
    await this.file.finish();
  }

  async close(): Promise<void> {
    await Promise.allSettled(this.#writing);
    for (const statement of this.#statements) statement.close();
    duckdb.close_sync(this.database);
  }
}
