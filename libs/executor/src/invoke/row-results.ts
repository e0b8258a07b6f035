import { andThen, numbersIn, rangesAt, type Eventually, type Ranges } from '@spillway/base';
import { rulesOf } from '@spillway/actors';
import {
  chunkBytes,
  groupsAsValue,
  groupsIn,
  keptGroups,
  madeGroups,
  Rows,
  rowByRow,
  rowsOf,
  valueOf,
} from '@spillway/values';
import type { Output, Value } from '@spillway/values';
import type { GivenRows } from './given-rows.ts';
import type { Job } from './job.ts';

/** A hedge is a task of its own, and gives back a whole row. So the other calls of its chunk must too. */
export function isHedged({ task }: Job): boolean {
  return Boolean(task.protection?.hedgeAfterMs);
}

/** The result of a row's call, from the value that its hedge has reported. */
export function resultOfHedge(job: Job, value: Value): Eventually<unknown> {
  const gives = rulesOf(job.node.kind).units?.gives;
  const { rows } = groupsIn(value);
  if (gives === 'kept') return rows.count > 0;
  return andThen(rows.load(), (loaded) => (gives === 'many' ? loaded : loaded[0]));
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
  job: Job,
  results: unknown[],
  weight: number | undefined,
  places: Ranges,
  given: GivenRows,
  output: Output | undefined,
): Value {
  const gives = rulesOf(job.node.kind).units?.gives;
  if (gives === 'none') return new Rows();
  if (gives === 'kept') return groupsAsValue(keptGroups(given.stored, given.asTables, places, results));
  if (gives === 'many') {
    const own = numbersIn(places);
    const table = output && { originOf: (at: number) => given.origins[own[at] as number], declared: output.declared };
    return groupsAsValue(madeGroups(results as unknown[][], table));
  }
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
