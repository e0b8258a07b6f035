// DuckDB writes the input, works out the rows that the stages should give, and compares them with the output.
import { DuckDBInstance, type DuckDBConnection } from '@duckdb/node-api';
import { expect } from 'vitest';
import { queryOf, sqlName, sqlText, type TableSpec } from './random-tables.ts';
import { stages, type Setting } from './stages.ts';

const isCsv = (path: string): boolean => /\.[ct]sv/.test(path);
const isJson = (path: string): boolean => path.includes('.json');
const dialectOf = (path: string): string => `delim '${path.includes('.tsv') ? '\t' : ','}', quote '"', escape '"'`;

interface Head {
  readonly name: string;
  readonly type: string;
}

export class Judge {
  private input = '';

  private constructor(
    private readonly instance: DuckDBInstance,
    private readonly connection: DuckDBConnection,
  ) {}

  static async open(): Promise<Judge> {
    const instance = await DuckDBInstance.create(':memory:', { autoinstall_known_extensions: 'false', threads: '1' });
    return new Judge(instance, await instance.connect());
  }

  close(): void {
    this.connection.closeSync();
    this.instance.closeSync();
  }

  /** The table `rows` is then what the file holds. */
  async writeInput(path: string, table: TableSpec): Promise<void> {
    this.input = path;
    const json = `FORMAT json, ARRAY ${!path.includes('.jsonl')}`;
    const options = isCsv(path) ? `FORMAT csv, ${dialectOf(path)}` : isJson(path) ? json : 'FORMAT parquet';
    await this.all(`CREATE TABLE rows AS ${queryOf(table)}; COPY rows TO ${sqlText(path)} (${options})`);
    if (path.endsWith('.parquet')) await this.all(`CREATE OR REPLACE TABLE rows AS FROM ${sqlText(path)}`);
  }

  async apply(settings: readonly Setting[], editedId: number | undefined): Promise<void> {
    await this.all(`UPDATE rows SET note = 'edited' WHERE id = ${editedId ?? -1}`);
    for (const setting of settings)
      await this.all(`CREATE OR REPLACE TABLE rows AS FROM rows ${stages[setting.kind].sql(setting)}`);
  }

  /**
   * The output must have the `given` columns first and in their order, and then the added ones. The cells of the `respelled`
   * columns are not compared. The order of rows is left to other tests.
   */
  async expectOutput(path: string, given: number, respelled: readonly string[]): Promise<void> {
    const heads = await this.headsOf('rows');
    const { names, source } = await this.read(path, heads);
    const inOrder = (all: readonly string[]): string[] => [...all.slice(0, given), ...all.slice(given).sort()];
    const [{ count = 0 } = {}] = await this.all<{ count?: number }>('SELECT count(*)::INTEGER AS count FROM rows');
    const expectedNames = heads.map(({ name }) => name);
    // With no rows, a handler's keys are not known, and JSON has no columns at all.
    if (count === 0 && isJson(this.input))
      return expect(await this.all(`FROM ${isJson(path) ? source : sqlText(path)}`)).toEqual([]);
    if (count === 0) expect(names.slice(0, given)).toEqual(isJson(path) ? [] : expectedNames.slice(0, given));
    else if (isJson(path)) expect(names.toSorted()).toEqual(expectedNames.toSorted());
    else expect(inOrder(names)).toEqual(inOrder(expectedNames));
    if ([path, this.input].every((file) => file.endsWith('.parquet')))
      expect(heads).toEqual(expect.arrayContaining(await this.headsOf(sqlText(path))) as Head[]);

    const compared = heads.filter(({ name }) => !respelled.includes(name) && (count > 0 || name === 'id'));
    const texts = compared.map(({ name }) => `${sqlName(name)}::VARCHAR AS ${sqlName(name)}`).join();
    const lacking = (from: string, to: string) =>
      this.all(`FROM (SELECT ${texts} FROM ${from} EXCEPT ALL SELECT ${texts} FROM ${to}) ORDER BY id LIMIT 2`);
    expect(await lacking(source, 'rows')).toEqual(await lacking('rows', source));
  }

  /** Where text is the input or the output, the cells are cast to the expected types. */
  private async read(path: string, heads: readonly Head[]): Promise<{ names: string[]; source: string }> {
    const file = sqlText(path);
    const namesIn = async (rows: string) => (await this.headsOf(rows)).map(({ name }) => name);
    if (isJson(path)) {
      const objects = `read_json_objects(${file}, format = '${path.includes('.jsonl') ? 'newline_delimited' : 'array'}')`;
      const keys = await this.all<Head>(`SELECT DISTINCT unnest(json_keys(json)) AS name FROM ${objects}`);
      const cells = heads.map(
        (head) => `${typed(`(json ->> ${sqlText(`/${head.name}`)})`, head)} AS ${sqlName(head.name)}`,
      );
      return { names: keys.map(({ name }) => name), source: `(SELECT ${cells.join()} FROM ${objects})` };
    }
    const dialect = dialectOf(path).replaceAll(/(\w) '/g, "$1 = '");
    const rows = isCsv(path) ? `read_csv(${file}, ${dialect}, header = true, all_varchar = true)` : file;
    const names = await namesIn(rows);
    if (!isCsv(path) && this.input.endsWith('.parquet')) return { names, source: file };
    const present = heads.filter(({ name }) => names.includes(name));
    const cells = present.map((head) => `${typed(sqlName(head.name), head)} AS ${sqlName(head.name)}`);
    return { names, source: `(SELECT ${cells.join()} FROM ${rows})` };
  }

  private async headsOf(rows: string): Promise<Head[]> {
    return this.all<Head>(`SELECT column_name AS name, column_type AS type FROM (DESCRIBE FROM ${rows})`);
  }

  /** DuckDB's own objects would lose a column named `__proto__`. */
  private async all<T = unknown>(sql: string): Promise<T[]> {
    const result = await this.connection.runAndReadAll(sql);
    const names = result.columnNames();
    return result.getRowsJson().map((row) => Object.fromEntries(row.map((cell, at) => [names[at], cell])) as T);
  }
}

/** Nested values are spelled as JSON. */
function typed(text: string, { type }: Head): string {
  return `${text}${/\[|STRUCT|MAP/.test(type) ? '::JSON' : ''}::${type}`;
}
