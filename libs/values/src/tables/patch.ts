// A chunk of a table may hold only what a node has changed, and refer to the rows that it was made from, its base, for the rest.
import { withField } from '../copy.ts';
import { declare } from './declared/declare.ts';
import { changed, columnsOfAll, inherit, originsIn } from './inherit.ts';
import { inPlace, keysIn } from './names.ts';
import { valuesOf, type Column, type Table } from './table.ts';
import { isSameType, type Field } from './types.ts';
import { floatListVector, textVector } from './vector.ts';

/**
 * What is stored of such a chunk. It has a row for each row of its base, and is one of:
 *
 * - with `rows`: whole rows, which are compared with the base when they are read;
 * - with `isAdded`: columns that are set in the base's rows;
 * - otherwise: all the columns, of which those with no cells are the base's.
 */
export interface Patch extends Table {
  readonly isAdded?: boolean | undefined;
  /** The columns whose types the node states. */
  readonly declared?: readonly Field[] | undefined;
}

/** A handler's cells. Texts, and lists of fractions such as embeddings, go into a vector, which is far quicker to store and to write. */
export function newColumn(name: string, values: readonly unknown[]): Column {
  const vector = textVector(values);
  if (vector) return { name, type: { kind: 'text' }, vector };
  const lists = floatListVector(values);
  return lists ? { name, type: { kind: 'list', item: { kind: 'float64' } }, vector: lists } : { name, values };
}

/** A column of a patch, in place of the base's of the same name. */
function replacing(earlier: Column | undefined, patch: Patch, own: Column): Column {
  const isWhole = own.vector && (!earlier?.type || isSameType(earlier.type, own.type));
  return isWhole ? own : { ...changed(own.name, earlier), values: valuesOf(patch, own) };
}

/** The whole table. `base` has as many rows as `patch`. */
export function applyPatch(patch: Patch, base: Table): Table {
  const { rows, isAdded, declared = [] } = patch;
  const table = rows
    ? inherit(rows, originsIn([base]), columnsOfAll([base]))
    : (isAdded ? withAdded : withChosen)(patch, base);
  return declare(table, declared, base.columns);
}

function withAdded(patch: Patch, base: Table): Table {
  const { count, columns } = patch;
  const all = new Map(base.columns.map((column) => [column.name, column]));
  let { rows } = base;
  for (const name of rows ? keysIn(rows).keys : []) if (!all.has(name)) all.set(name, { name });
  for (const own of columns) {
    const { name } = own;
    const values = rows && valuesOf(patch, own);
    rows = rows?.map((row, at) => withField(row, name, values?.[at]));
    all.set(name, rows ? changed(name, all.get(name)) : replacing(all.get(name), patch, own));
  }
  return { count, columns: [...all.values()], rows };
}

function withChosen(patch: Patch, base: Table): Table {
  const earlier = new Map(base.columns.map((column) => [column.name, column]));
  const own = new Map(patch.columns.map((column) => [column.name, column]));
  const whole = (name: string): Column => {
    const [known = { name }, column] = [earlier.get(name), own.get(name) as Column];
    if (column.values ?? column.vector) return replacing(known, patch, column);
    return base.rows && !known.vector ? { ...known, values: valuesOf(base, known) } : known;
  };
  return { count: patch.count, columns: inPlace([...own.keys()], [...earlier.keys()]).map(whole) };
}
