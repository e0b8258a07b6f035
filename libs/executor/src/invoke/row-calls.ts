import { rulesOf } from '@spillway/actors';
import { show } from '@spillway/graph';
import { allOf, andThen, PipelineError, type Eventually } from '@spillway/base';
import { copy, withField } from '@spillway/values';
import { foundFor } from './found-for.ts';
import { checked, type Invocation } from './invoke.ts';
import type { Job } from './job.ts';

/** How a node's handler is called for one row, or for a batch, and what output each row gets. */
export type RowCalls =
  | { readonly isBatched: false; of(row: unknown): Invocation<unknown> }
  | { readonly isBatched: true; of(rows: readonly unknown[]): Invocation<unknown[]> };

export function rowCalls(job: Job, argument: (own: unknown) => unknown): RowCalls {
  const { handlerStyle, units } = rulesOf(job.node.kind);
  const isBatched = units?.isBatched(job.node) ?? false;
  if (!handlerStyle) return mapCalls(job, isBatched, argument);
  if (isBatched) return { isBatched: true, of: (keys) => lookingUpMany(job, keys) };
  const { k } = job.task.rows ?? {};
  return {
    isBatched: false,
    of: (key) => ({
      call: (lookup, context) =>
        handlerStyle === 'lookup' ? lookup(copy(key), context) : lookup(copy(key), k, context),
      take: (found) => matchesIn(job, found),
    }),
  };
}

function mapCalls(job: Job, isBatched: boolean, argument: (own: unknown) => unknown): RowCalls {
  const { on, as } = job.node.options;
  const read = (row: unknown): unknown =>
    on === undefined
      ? row
      : Object.hasOwn(Object(row) as object, on)
        ? (row as Record<string, unknown>)[on]
        : undefined;
  const place = (row: unknown, result: unknown): unknown => {
    if (as === undefined) return result;
    if (typeof row === 'object' && !Array.isArray(row)) return withField(row, as, result);
    throw new PipelineError(
      `A row is ${show(row)}, so it cannot be given the column '${as}'. Leave out as, or use objects.`,
      { kind: 'schema', code: 'WRONG_TYPE' },
    );
  };
  if (!isBatched) {
    return {
      isBatched: false,
      of: (row) => ({
        call: (handler, context) => handler(argument(read(row)), context),
        take: (result) => andThen(checked(job, result), (value) => place(row, value)),
      }),
    };
  }
  return {
    isBatched: true,
    of: (rows) => ({
      call: (handler, context) => handler(argument(rows.map(read)), context),
      take(results) {
        if (!Array.isArray(results) || results.length !== rows.length) {
          const given = Array.isArray(results) ? `${results.length} results` : show(results);
          const message = `The handler returned ${given} for ${rows.length} rows. Return an array with one result for each row.`;
          throw new PipelineError(message, { kind: 'invalidData', code: 'WRONG_LENGTH' });
        }
        return andThen(checked(job, results), (values) => rows.map((row, at) => place(row, (values as unknown[])[at])));
      },
    }),
  };
}

function lookingUpMany(job: Job, keys: readonly unknown[]): Invocation<unknown[]> {
  // The Map may be keyed by these very objects, whatever the handler does to its array.
  const given = copy(keys);
  return {
    call: (getMany, context) => getMany([...given], context),
    take(found) {
      if (found instanceof Map) return allOf(foundFor(given, found).map((match) => matchesIn(job, match)));
      throw new PipelineError(`getMany returned ${show(found)}. Return a Map from key to row.`, {
        kind: 'schema',
        code: 'WRONG_TYPE',
      });
    },
  };
}

/** Whatever a lookup gives becomes a list of matches. */
function matchesIn(job: Job, found: unknown): Eventually<unknown[]> {
  if (found === null || found === undefined) return [];
  const { as, many = rulesOf(job.node.kind).handlerStyle === 'search' } = job.node.options;
  const misfit = (what: unknown, fix: string): PipelineError =>
    new PipelineError(`The lookup gave ${show(what)}. ${fix}`, { kind: 'schema', code: 'WRONG_TYPE' });
  if (many && !Array.isArray(found)) throw misfit(found, 'It must give a list of rows.');
  const matches = many ? (found as unknown[]).slice(0, job.task.rows?.k) : [found];
  const stray = as === undefined ? matches.findIndex((match) => typeof match !== 'object' || Array.isArray(match)) : -1;
  if (stray >= 0) throw misfit(matches[stray], 'Set many for a list of rows, or as to put the match in a column.');
  return andThen(checked(job, many ? matches : found), (value) => (many ? (value as unknown[]) : [value]));
}
