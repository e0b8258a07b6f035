import { sqlName } from '@spillway/connectors/duckdb';
import type { Context } from '@spillway/graph';
import { LRUCache } from 'lru-cache';
import { isTyped, type Column, type Columns } from '../tables/columns.ts';
import { spellingIn } from '../tables/names.ts';
import type { Row } from '../tables/rows.ts';
import { Delivery, type Result } from './execute.ts';
import { layOut, selectList, type Layout } from './layout.ts';
import { problemOf, type Problem } from './problem.ts';
import { withSession } from './sessions.ts';
import { fromDuckDb } from './types.ts';

export interface QueryTable {
  /** Its name in the query's text. */
  readonly id: string;
  /** Begins a message about it. */
  readonly what: string;
  readonly columns: Columns;
  /** Columns that the query plainly asks of it. */
  readonly asked: readonly string[];
}

export interface QueryDefinition {
  /** One SELECT, as DuckDB prints it. `$1`, `$2` and so on are the variables. */
  readonly sql: string;
  readonly tables: readonly QueryTable[];
  readonly variables: readonly string[];
  /** The error to throw. `columns` are those of all its tables. */
  explain(problem: Problem, columns: readonly string[]): Error;
}

/** For each table, the columns that it is taken to have if it is open. */
type Guesses = readonly (readonly string[])[];

class Refusal extends Error {
  constructor(
    readonly problem: Problem,
    /** Equal for the same complaint about the same place in the query. */
    readonly identity: string,
  ) {
    super(problem.message);
  }
}

/** A SELECT that can be run on any rows. */
export class Query {
  private readonly guesses = new LRUCache<string, Guesses>({ max: 16 });

  constructor(private readonly definition: QueryDefinition) {}

  /** Checks it, as far as is possible with no rows. Gives its columns, unless a type that is not known keeps it from binding. */
  describe(): Promise<Column[] | undefined> {
    const { tables, variables } = this.definition;
    const layouts = tables.map(({ columns, what }) => layOut([], columns, what));
    const areTyped = tables.every(({ columns }) => isTyped(columns));
    const { sources } = new Delivery(layouts, variables);
    return withSession(({ connection }) =>
      this.fitted(layouts, sources, async (sql) => {
        try {
          const statement = await connection.prepare(sql);
          const columns = Array.from({ length: statement.columnCount }, (_, at) => ({
            name: statement.columnName(at),
            type: fromDuckDb(statement.columnType(at)),
          }));
          statement.destroySync();
          return columns;
        } catch (error) {
          if (areTyped || problemOf(error)?.missing) throw error;
          return undefined;
        }
      }),
    );
  }

  run(given: readonly (readonly Row[])[], ctx: Context): Promise<Result> {
    const { tables, variables } = this.definition;
    const { signal } = ctx;
    const layouts = tables.map(({ columns, what }, at) => layOut(given[at] ?? [], columns, what));
    const values = variables.map((name) => ctx.get(name)?.toString() ?? null);
    const delivery = new Delivery(layouts, values);
    return withSession(
      (session) => this.fitted(layouts, delivery.sources, (sql) => delivery.run(session, sql, signal)),
      signal,
    );
  }

  /** Gives open tables the columns that DuckDB finds missing, one by one, until the query binds. */
  private async fitted<T>(
    layouts: readonly Layout[],
    sources: readonly string[],
    use: (sql: string) => Promise<T>,
  ): Promise<T> {
    const { tables } = this.definition;
    const open = layouts.flatMap(({ isOpen }, at) => (isOpen ? at : []));
    const key = open.length === 0 ? '' : JSON.stringify([open, layouts.map(({ names }) => names)]);
    let guesses = this.guesses.get(key) ?? tables.map(({ asked }, at) => (open.includes(at) ? asked : []));
    const attempt = (guessed: Guesses): Promise<T | Refusal> => {
      const sql = this.textFor(layouts, sources, guessed);
      return use(sql).catch((error: unknown) => {
        const problem = problemOf(error);
        if (!problem) throw error;
        return new Refusal(problem, `${problem.message} ${Buffer.byteLength(sql) - (problem.position ?? NaN)}`);
      });
    };

    let outcome = await attempt(guesses);
    search: while (outcome instanceof Refusal) {
      const { problem, identity } = outcome;
      for (const widened of widenings(guesses, open, wantedBy(problem, layouts))) {
        outcome = await attempt(widened);
        if (outcome instanceof Refusal && outcome.identity === identity) continue;
        this.guesses.set(key, (guesses = widened));
        continue search;
      }
      throw this.definition.explain(
        problem,
        layouts.flatMap(({ names }) => names),
      );
    }
    return outcome;
  }

  private textFor(layouts: readonly Layout[], sources: readonly string[], guesses: Guesses): string {
    const { sql, tables } = this.definition;
    if (tables.length === 0) return sql;
    const clauses = tables.map(({ id }, at) => {
      const list = selectList(layouts[at] as Layout, guesses[at] ?? []);
      return `${sqlName(id)} AS NOT MATERIALIZED (SELECT ${list} ${sources[at]})`;
    });
    const own = /^WITH (RECURSIVE )?/.exec(sql)?.[0];
    return own ? `${own}${clauses.join(', ')}, ${sql.slice(own.length)}` : `WITH ${clauses.join(', ')} ${sql}`;
  }
}

/** The lists of columns, each of which might put the problem right if an open table had it. */
function wantedBy({ missing, message }: Problem, layouts: readonly Layout[]): (readonly string[])[] {
  if (missing?.what === 'column') return [[missing.name]];
  return message.includes('same number of result columns') ? layouts.map(({ names }) => names) : [];
}

function* widenings(
  guesses: Guesses,
  open: readonly number[],
  wanted: readonly (readonly string[])[],
): Generator<Guesses> {
  for (const table of open) {
    const had = guesses[table] ?? [];
    for (const names of wanted) {
      const added = names.filter((name) => spellingIn(had, name) === undefined);
      if (added.length > 0) yield guesses.with(table, [...had, ...added]);
    }
  }
}
