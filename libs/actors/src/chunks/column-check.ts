import { andThen, DefinitionError } from '@spillway/base';
import { suggest, type Node } from '@spillway/graph';
import { Rows } from '@spillway/values';
import type { Preparer } from '../fan-out/inflow.ts';

/** Holds rows back until one has the column `on`, and throws at the end if none has. A row that merely lacks it gives undefined. */
export function columnCheck({ key }: Node, on: string | undefined): Preparer {
  if (on === undefined) return (rows) => rows;
  let held: Rows[] | undefined = [];
  let hasRows = false;
  const has = (batch: unknown[]): boolean => batch.some((row) => Object.hasOwn(Object(row) as object, on));
  const release = (): Rows => {
    const rows = Rows.concat(held ?? []);
    held = undefined;
    return rows;
  };
  const search = async (rows: Rows, isLast: boolean): Promise<Rows> => {
    for await (const batch of rows.batches()) {
      if (has(batch)) return release();
      hasRows ||= batch.some((row) => row !== null);
    }
    if (!isLast) return new Rows();
    if (!hasRows) return release();
    const [first] = await release().slice(0, 1).load();
    const columns = typeof first === 'object' ? Object.keys(first ?? {}) : [];
    throw new DefinitionError(`${key}: no row has the column '${on}'. ${suggest(on, columns)}`);
  };
  return (rows, isLast) => {
    if (!held || (held.length === 0 && rows.count === 0)) return rows;
    held.push(rows);
    return andThen(rows.slice(0, 1).load(), (first) => (has(first) ? release() : search(rows, isLast)));
  };
}
