import { rangesOf } from '@spillway/base';
import { rulesOf } from '@spillway/actors';
import { Rows, rowByRow, rowsOf, valueOf, type Output, type Value } from '@spillway/values';
import type { GivenRows } from './given-rows.ts';
import type { Job } from './job.ts';

/** Undefined unless the results of the job's calls make a table. */
export function outputOf({ node, task }: Job, input: Rows): Output | undefined {
  const { as, declared } = node.options;
  if (rulesOf(node.kind).handlerStyle || !(declared ?? input.hasTables)) return undefined;
  // A hedge is a task of its own, and gives back a whole row.
  return { as: task.protection?.hedgeAfterMs ? undefined : as, declared };
}

/** `results` are of the rows at `places`, which are in order. A table refers to those rows for what has not changed. */
export function valueOfResults(
  results: unknown[],
  weight: number | undefined,
  places: readonly number[],
  given: GivenRows,
  output: Output | undefined,
): Value {
  const value = valueOf(results, weight);
  if (!output) return value;
  const table = new Rows();
  for (const { datum } of (rowsOf(value) as Rows).slices) {
    const own = places.slice(table.count, table.count + datum.rows);
    const base = given.stored.at(rangesOf(own));
    const rows = output.as === undefined ? own.map((place) => given.rows[place]) : undefined;
    table.add(rowByRow(base, datum.load() as unknown[], output, rows));
  }
  return table;
}
