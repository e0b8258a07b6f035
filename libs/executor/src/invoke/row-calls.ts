import { rulesOf } from '@spillway/actors';
import { show, type AnyFunction } from '@spillway/graph';
import { allOf, andThen, PipelineError, type Eventually } from '@spillway/base';
import { checkRow, copy, withField } from '@spillway/values';
import type { CallContext } from './call-context.ts';
import { columnsRead } from './columns-read.ts';
import { foundFor } from './found-for.ts';
import type { GivenRows } from './given-rows.ts';
import { checked, type Invocation } from './invoke.ts';
import type { Job } from './job.ts';
import { mappings, type Mapping } from './mappings.ts';

/** How a node's handler is called for the row at a place, or for those at some places as a batch, and what output each row gets. */
export type RowCalls =
  | { readonly isBatched: false; of(at: number): Invocation<unknown> }
  | { readonly isBatched: true; of(places: readonly number[]): BatchCall };

export interface BatchCall extends Invocation<unknown[]> {
  /** The result for each row, in what the handler returned and `take` has accepted. */
  readonly resultsIn: (returned: unknown) => unknown[];
  /** As `take`, for what `resultsIn` gives. */
  readonly takeEach: (results: unknown[]) => Eventually<unknown[]>;
}

/** `handler` is undefined if it is not known yet. `others` are the inputs that go whole. With `givesChanges`, a map gives only what is new in each row. */
export function rowCalls(
  job: Job,
  handler: AnyFunction | undefined,
  given: GivenRows,
  others: unknown,
  givesChanges: boolean,
): RowCalls {
  const { handlerStyle, units } = rulesOf(job.node.kind);
  const isBatched = units?.isBatched(job.node) ?? false;
  if (!handlerStyle) {
    // A limit may weigh a row by columns that its handler does not read.
    const getsOneRow = !isBatched && job.node.options.by === undefined && !job.node.options.rateLimit;
    const needed = getsOneRow && handler ? columnsRead(handler) : undefined;
    const gives = units?.gives;
    const mapping = new mappings[gives ?? 'one'](job, given, others, givesChanges && !gives, needed);
    return isBatched
      ? { isBatched, of: (places) => batchCall(mapping, places) }
      : { isBatched, of: (at) => new RowCall(mapping, at) };
  }
  if (isBatched)
    return {
      isBatched: true,
      of: (places) =>
        lookingUpMany(
          job,
          places.map((at) => given.rows[at]),
        ),
    };
  const { k } = job.task.rows ?? {};
  return {
    isBatched: false,
    of: (at) => ({
      call: (lookup, context) =>
        handlerStyle === 'lookup' ? lookup(copy(given.rows[at]), context) : lookup(copy(given.rows[at]), k, context),
      take: (found) => matchesIn(job, found),
    }),
  };
}

class RowCall implements Invocation<unknown> {
  constructor(
    private readonly mapping: Mapping,
    private readonly at: number,
  ) {}

  call(handler: AnyFunction, context: CallContext): unknown {
    return handler(this.mapping.argumentWith(this.mapping.read(this.at)), context);
  }

  take(result: unknown): Eventually<unknown> {
    return this.mapping.take(this.at, result);
  }
}

function batchCall(mapping: Mapping, places: readonly number[]): BatchCall {
  const take = (results: unknown): Eventually<unknown[]> => mapping.takeAll(places, results);
  return {
    call: (handler, context) => handler(mapping.argumentWith(places.map((at) => mapping.read(at))), context),
    take,
    resultsIn: (returned) => returned as unknown[],
    takeEach: take,
  };
}

function lookingUpMany(job: Job, keys: readonly unknown[]): BatchCall {
  // The Map may be keyed by these very objects, whatever the handler does to its array.
  const given = copy(keys);
  const resultsIn = (found: unknown): unknown[] => {
    if (found instanceof Map) return foundFor(given, found);
    throw new PipelineError(`getMany returned ${show(found)}. Return a Map from key to row.`, {
      kind: 'schema',
      code: 'WRONG_TYPE',
    });
  };
  const takeEach = (results: unknown[]): Eventually<unknown[]> => allOf(results.map((match) => matchesIn(job, match)));
  return {
    call: (getMany, context) => getMany([...given], context),
    take: (found) => takeEach(resultsIn(found)),
    resultsIn,
    takeEach,
  };
}

/** Whatever a lookup gives becomes a list of matches. */
function matchesIn(job: Job, found: unknown): Eventually<unknown[]> {
  if (found === null || found === undefined) return [];
  const { as, declared, many = rulesOf(job.node.kind).handlerStyle === 'search' } = job.node.options;
  const misfit = (what: unknown, fix: string): PipelineError =>
    new PipelineError(`The lookup gave ${show(what)}. ${fix}`, { kind: 'schema', code: 'WRONG_TYPE' });
  if (many && !Array.isArray(found)) throw misfit(found, 'It must give a list of rows.');
  const matches = many ? (found as unknown[]).slice(0, job.task.rows?.k) : [found];
  const stray = as === undefined ? matches.findIndex((match) => typeof match !== 'object' || Array.isArray(match)) : -1;
  if (stray >= 0) throw misfit(matches[stray], 'Set many for a list of rows, or as to put the match in a column.');
  if (declared) for (const match of matches) checkRow(declared, as === undefined ? match : withField({}, as, match));
  return andThen(checked(job, many ? matches : found), (value) => (many ? (value as unknown[]) : [value]));
}
