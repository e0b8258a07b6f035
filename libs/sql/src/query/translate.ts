import { expression } from './make.ts';
import { argumentsOf, become, functionOf, partsOf, textOf, type Tree } from './tree.ts';

/** Puts DuckDB's words in place of the language's own, and gives the variables that became parameters. */
export async function translate(node: Tree): Promise<string[]> {
  const variables: string[] = [];
  const parts = partsOf(node);
  const listed = new Set(parts.flatMap((part) => part.select_list ?? []));
  for (const part of parts.reverse()) {
    const called = functionOf(part);
    const [key, fallback] = argumentsOf(part);
    if (called === 'get' || called === 'get_or_default') {
      const name = textOf(key) ?? '';
      if (!variables.includes(name)) variables.push(name);
      const value = `CAST($${variables.indexOf(name) + 1} AS VARCHAR)`;
      const read = await expression(
        fallback ? `coalesce(${value}, CAST(fallback AS VARCHAR))` : value,
        fallback && { fallback },
      );
      become(part, { ...read, alias: part.alias ?? (listed.has(part) && name ? name : undefined) });
    } else if (part.child && part.type_expr?.type_name?.toUpperCase() === 'BIGINT' && isNow(part.child)) {
      become(part, { ...(await expression('epoch_ms(now())')), alias: part.alias });
    }
  }
  return variables;
}

function isNow(tree: Tree): boolean {
  return functionOf(tree) === 'now' || tree.column_names?.join('.').toLowerCase() === 'current_timestamp';
}
