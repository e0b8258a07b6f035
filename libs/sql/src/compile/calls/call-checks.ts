import { suggest } from '@spillway/graph';
import { errorAt, type SourceLocation } from '../../syntax/location.ts';
import { areCompatible, namesOf, type Columns } from '../../tables/columns.ts';
import { spellingIn } from '../../tables/names.ts';
import { tablesIn, type Argument } from './arguments.ts';
import type { Callee, Catalog } from '../catalog.ts';
import { checkServiceUrl } from './service-url.ts';
import { mismatchOf } from './targets.ts';

/** Throws a located error for the wrong kinds of arguments, or for a column or URL that a built-in function would not find. */
export function checkArguments(
  callee: Callee,
  location: SourceLocation,
  args: readonly Argument[],
  catalog: Catalog,
): void {
  const mismatch = mismatchOf(callee, args);
  if (mismatch) throw errorAt(location, mismatch);
  const texts = args.filter((arg) => arg.kind !== 'name');
  if (callee.kind === 'builtIn' && callee.builtIn.nature === 'service')
    for (const url of texts) checkServiceUrl(url, catalog);
  for (const [textAt, tableAt] of callee.kind === 'builtIn' ? (callee.builtIn.columns ?? []) : []) {
    const [column, table] = [texts[textAt], tablesIn(args)[tableAt]];
    if (column?.kind !== 'literal' || column.text === '' || !table) continue;
    checkFit(`The table ${table.text}`, table.columns, [{ name: column.text, type: undefined }], column.location);
  }
}

/** Throws a located error if what is known of `given` shows that it lacks a wanted column, or has it in another type. */
export function checkFit(what: string, given: Columns, wanted: Columns, location: SourceLocation): void {
  if (!given) return;
  const names = namesOf(given);
  for (const { name, type } of wanted ?? []) {
    const found = given.find((column) => column.name === spellingIn(names, name));
    if (!found) throw errorAt(location, `${what} has no column '${name}'. ${suggest(name, names)}`);
    if (!areCompatible(found.type, type))
      throw errorAt(location, `${what} has ${name} as ${found.type}, where ${type} is needed. CAST it.`);
  }
}
