import type { Context } from '@spillway/graph';
import { errorAt, type SourceLocation } from '../syntax/location.ts';
import { align, combined, lineUp, observe, renamed, spelled, type Lining } from '../tables/align.ts';
import { areCompatible, describe, untyped, type Column, type Columns } from '../tables/columns.ts';
import { rowsIn, type Row } from '../tables/rows.ts';
import type { Cached, StatementBuilder } from './statement-builder.ts';

export interface Branch extends Cached {
  readonly location: SourceLocation;
}

export interface Merging {
  /** How the declared columns of the branches line up. */
  readonly by: Lining;
  /** Gets the branches under the same column names, and those columns. */
  merge(branches: Row[][], ctx: Context, columns: Columns): Row[] | Promise<Row[]>;
  /** `merge` only interleaves, which the runtime can do without loading a row. */
  readonly isPlain?: boolean;
}

/** Adds a union. Branches that are declared are checked now, and the others when they arrive. */
export function planUnion(builder: StatementBuilder, branches: readonly Branch[], merging: Merging): Cached {
  let known: readonly Column[] | undefined;
  for (const { columns, location } of branches) {
    if (!columns) continue;
    const both = known ? combined(known, columns, merging.by) : columns;
    if (!both)
      throw errorAt(
        location,
        `This branch has ${describe(columns)}, but the one before has ${describe(known ?? [])}. SELECT the same columns from each.`,
      );
    known = both;
  }
  const fitsAsItIs = ({ columns }: Branch): boolean =>
    columns?.every(({ name, type }, at) => type && name === known?.[at]?.name) ?? false;

  function merge(values: unknown[], ctx: Context): Row[] | Promise<Row[]> {
    let wanted = known;
    const aligned = branches.map((branch, at) => {
      const what = `The branch ${branch.work.name}`;
      let rows = rowsIn(values[at], what);
      if (rows.length === 0 || fitsAsItIs(branch)) return rows;
      const stated = (known && branch.columns && lineUp(branch.columns, known, merging.by)) ?? [];
      if (known && branch.columns) rows = renamed(rows, spelled(stated, rows), known);
      // A stated type counts for more than the values: a long decimal comes as text.
      const unproven = wanted?.map(({ name, type }, column) => {
        const own = stated[column]?.type;
        return { name, type: own !== undefined && areCompatible(own, type) ? undefined : type };
      });
      const fitted = unproven ? align(rows, unproven, 'either', what) : rows;
      // The first values show the types that nothing declares.
      const found = observe(fitted);
      wanted =
        wanted?.map(({ name, type }, column) => ({
          name,
          type: type ?? stated[column]?.type ?? found.find((each) => each.name === name)?.type,
        })) ?? found;
      return fitted;
    });
    return merging.merge(aligned, ctx, wanted);
  }

  const reads = branches.map(({ work }) => work);
  const isNative = merging.isPlain === true && branches.every(fitsAsItIs);
  // A union only takes the failures of its own block, so one in an IF goes beside the tables that it merges.
  const home = reads.map(({ block }) => block).reduce((a, b) => (b.depth > a.depth ? b : a));
  const work = builder.named(builder.name, home).add({
    kind: 'union',
    reads,
    add: ({ flow, name, options, ref }) =>
      isNative ? flow.union(name, reads.map(ref), options) : flow.union(name, reads.map(ref), { ...options, merge }),
  });
  return { work, columns: known && (branches.every(({ columns }) => columns) ? known : untyped(known)) };
}
