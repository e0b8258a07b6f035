import type { Tree } from '../query/tree.ts';
import { withSession } from './sessions.ts';

export type Parsed =
  | { readonly error: false; readonly statements: readonly { readonly node: Tree }[] }
  | { readonly error: true; readonly error_message: string; readonly position?: string };

function ask(sql: string, text: string): Promise<string> {
  return withSession(async (session) => {
    const statement = await session.prepared(sql);
    statement.bindVarchar(1, text);
    return (await statement.runAndReadAll()).value(0, 0) as string;
  });
}

export async function treeOf(sql: string): Promise<Parsed> {
  return JSON.parse(
    await ask('SELECT json_serialize_sql($1::VARCHAR, skip_null := true, skip_empty := true)', sql),
  ) as Parsed;
}

/** Equal for trees that differ only in where they were written. */
export function jsonOf(tree: object): string {
  return JSON.stringify(tree, (key, value: unknown) => (key.startsWith('query_location') ? undefined : value));
}

/** The doubles of a sample. DuckDB does not take 1 for 1.0, which is how JavaScript writes it. */
const wholeDoubles = /(?<="sample_rate":|"DOUBLE"\},"is_null":false,"value":)-?\d+(?=[,}])/g;

export function sqlOf(node: Tree): Promise<string> {
  const json = jsonOf({ error: false, statements: [{ node }] });
  return ask('SELECT json_deserialize_sql($1::JSON)', json.replace(wholeDoubles, '$&.0'));
}

let kinds: Promise<Set<unknown>> | undefined;

/** Listing DuckDB's functions takes a tenth of a second, so ask only where the answer matters. */
export async function isFunctionOfKind(kind: 'aggregate' | 'macro' | 'unsteady', name: string): Promise<boolean> {
  kinds ??= withSession(async ({ connection }) => {
    const found = await connection.runAndReadAll(
      `SELECT unnest([function_type, if(stability <> 'CONSISTENT', 'unsteady', '')]) || ' ' || function_name FROM duckdb_functions()`,
    );
    return new Set(found.getColumns()[0]);
  });
  return (await kinds).has(`${kind} ${name.toLowerCase()}`);
}
