// What a handler that returns whole rows has changed in them. Only that is copied and stored.
import { copy, setField } from '../copy.ts';
import { isSameCell } from './same-cell.ts';
import { isRow, type Getter, type Row } from './objects.ts';
import { newColumn, type Patch } from './patch.ts';

/** The cells of a column of the given rows; undefined if no row has it. */
type CellsOf = (name: string) => Getter | undefined;

/** One list of keys that results have. */
interface Layout {
  readonly keys: readonly string[];
  /** For each key: what an error calls its value, and the given rows' cells. */
  readonly labels: readonly string[];
  readonly given: readonly (Getter | undefined)[];
}

/** A result, as the cells in which it differs from the given row. */
class Difference {
  /** Not a property, so that it is not weighed. */
  readonly #layout: Layout;

  constructor(
    layout: Layout,
    readonly at: number,
    /** The place of a key, its value, and so on. */
    readonly changes: readonly unknown[],
  ) {
    this.#layout = layout;
  }

  get layout(): Layout {
    return this.#layout;
  }

  toRow(): Row {
    const { layout, changes, at } = this;
    const row: Row = {};
    layout.keys.forEach((key, place) => setField(row, key, layout.given[place]?.(at)));
    for (let next = 0; next < changes.length; next += 2)
      setField(row, layout.keys[changes[next] as number] as string, changes[next + 1]);
    return row;
  }
}

/** Results that keep changing their keys are stored whole, so looking up the given cells for each new key would be wasted. */
const mostLayouts = 8;

/** Compares the results of some rows with those rows. */
export class Differences {
  private layout: Layout = { keys: [], labels: [], given: [] };
  private layouts = 0;

  constructor(private readonly cellsOf: CellsOf) {}

  /** Stands for a copy of the result of the row at a place, until it is given to `patchOf`. It throws as `copy` does. */
  of(at: number, result: unknown): unknown {
    if (!isRow(result)) return copy(result, 'result');
    const known = this.compare(result, at);
    if (known) return known;
    if (++this.layouts > mostLayouts) return copy(result, 'result');
    const keys = Object.keys(result);
    this.layout = { keys, labels: keys.map((key) => `result.${key}`), given: keys.map(this.cellsOf) };
    return this.compare(result, at) ?? copy(result, 'result');
  }

  /** Undefined if the result does not have the present layout. */
  private compare(result: Row, at: number): Difference | undefined {
    const { keys, labels, given } = this.layout;
    const changes: unknown[] = [];
    let place = 0;
    // Results may have many hidden classes, and this is by far the quickest way to read those.
    for (const key in result) {
      if (key !== keys[place]) return undefined;
      const cell = result[key];
      if (cell === undefined || !isSameCell(cell, given[place]?.(at))) changes.push(place, copy(cell, labels[place]));
      place++;
    }
    return place === keys.length ? new Difference(this.layout, at, changes) : undefined;
  }
}

/** The patch for results that `Differences` has given, and whether it needs its base, for cells or for types. */
export function patchOf(results: readonly unknown[]): { patch: Patch; needsBase: boolean } {
  const count = results.length;
  const layout = results[0] instanceof Difference ? results[0].layout : undefined;
  if (!layout || !results.every((result) => result instanceof Difference && result.layout === layout)) {
    const rows = results.map((result) => (result instanceof Difference ? result.toRow() : result));
    return { patch: { count, columns: [], rows }, needsBase: rows.some(isRow) };
  }
  const differences = results as readonly Difference[];
  const changed = new Array<unknown[] | undefined>(layout.keys.length);
  differences.forEach(({ changes }, row) => {
    for (let next = 0; next < changes.length; next += 2) {
      const place = changes[next] as number;
      (changed[place] ??= differences.map(({ at }) => layout.given[place]?.(at)))[row] = changes[next + 1];
    }
  });
  const columns = layout.keys.map((name, place) => (changed[place] ? newColumn(name, changed[place]) : { name }));
  return { patch: { count, columns }, needsBase: layout.given.some(Boolean) };
}
