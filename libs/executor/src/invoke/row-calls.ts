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

/** How a node's handler is called for the row at a place, or for all as a batch, and what output each row gets. */
export type RowCalls =
  | { readonly isBatched: false; of(at: number): Invocation<unknown> }
  | { readonly isBatched: true; of(): Invocation<unknown[]> };

/** `others` are the inputs that go whole. With `givesChanges`, a map gives only what is new in each row. */
export function rowCalls(
  job: Job,
  handler: AnyFunction,
  given: GivenRows,
  others: unknown,
  givesChanges: boolean,
): RowCalls {
  const { handlerStyle, units } = rulesOf(job.node.kind);
  const isBatched = units?.isBatched(job.node) ?? false;
  if (!handlerStyle) {
    // A limit may weigh a row by columns that its handler does not read.
    const getsOneRow = !isBatched && job.node.options.by === undefined && !job.node.options.rateLimit;
    const needed = getsOneRow ? columnsRead(handler) : undefined;
    const gives = units?.gives;
    const mapping = new mappings[gives ?? 'one'](job, given, others, givesChanges && !gives, needed);
    return isBatched
      ? { isBatched, of: () => batchCall(mapping) }
      : { isBatched, of: (at) => new RowCall(mapping, at) };
  }
  if (isBatched) return { isBatched: true, of: () => lookingUpMany(job, given.rows) };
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

function batchCall(mapping: Mapping): Invocation<unknown[]> {
  return {
    call: (handler, context) => handler(mapping.argumentWith(mapping.each((at) => mapping.read(at))), context),
    take: (results) => mapping.takeAll(results),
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
