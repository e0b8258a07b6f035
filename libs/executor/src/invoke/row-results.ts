import { rangesAt, type Ranges } from '@spillway/base';
import { rulesOf } from '@spillway/actors';
import { chunkBytes, Rows, rowByRow, rowsOf, valueOf, type Output, type Value } from '@spillway/values';
import type { GivenRows } from './given-rows.ts';
import type { Job } from './job.ts';

/** A hedge is a task of its own, and gives back a whole row. So the other calls of its chunk must too. */
export function isHedged({ task }: Job): boolean {
  return Boolean(task.protection?.hedgeAfterMs);
}

/** Undefined unless the results of the job's calls make a table. */
export function outputOf(job: Job, input: Rows): Output | undefined {
  const { node } = job;
  const { as, declared } = node.options;
  if (rulesOf(node.kind).handlerStyle || !(declared ?? input.hasTables)) return undefined;
  return { as: isHedged(job) ? undefined : as, declared };
}

/** `results` are of the rows at `places`, which are in order. A table refers to those rows for what has not changed. */
export function valueOfResults(
  results: unknown[],
  weight: number | undefined,
  places: Ranges,
  given: GivenRows,
  output: Output | undefined,
): Value {
  if (!output || results.length === 0) return valueOf(results, weight);
  const isSmall = weight !== undefined && weight <= chunkBytes;
  const parts = isSmall
    ? [results]
    : (rowsOf(valueOf(results, weight)) as Rows).slices.map(({ datum }) => datum.load() as unknown[]);
  const table = new Rows();
  for (const part of parts) {
    const own = rangesAt(places, [table.count, table.count + part.length]);
    table.add(rowByRow(given.stored.at(own), part, output));
  }
  return table;
}
