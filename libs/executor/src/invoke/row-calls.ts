import { rulesOf } from '@spillway/actors';
import { show, type AnyFunction } from '@spillway/graph';
import { allOf, andThen, PipelineError, type Eventually } from '@spillway/base';
import { checkCell, checkRow, copy, Differences, withField, type Getter } from '@spillway/values';
import type { CallContext } from './call-context.ts';
import { columnsRead } from './columns-read.ts';
import { foundFor } from './found-for.ts';
import type { GivenRows } from './given-rows.ts';
import { checked, type Invocation } from './invoke.ts';
import type { Job } from './job.ts';
import { forQuickSpread } from './quick-spreads.ts';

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
    const mapping = new Mapping(job, given, others, givesChanges, getsOneRow ? columnsRead(handler) : undefined);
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

/** What a map's handler is given of the rows, and where its results go. */
class Mapping {
  /** Set if the results are whole rows, of which only the changes are kept. */
  readonly differences: Differences | undefined;
  readonly read: Getter;

  constructor(
    readonly job: Job,
    readonly given: GivenRows,
    private readonly others: unknown,
    private readonly givesChanges: boolean,
    needed: ReadonlySet<string> | undefined,
  ) {
    const { on, as } = job.node.options;
    const take = given.taker(on, needed);
    this.read = as === undefined && !needed ? (at) => forQuickSpread(take(at), at) : take;
    if (givesChanges && as === undefined) this.differences = new Differences((name) => given.cellsOf(name));
  }

  argumentWith(own: unknown): unknown {
    const { by } = this.job.node.options;
    return by === undefined || !this.others ? own : withField(copy(this.others), by, own);
  }

  /** Throws unless the row that the result makes fits the declared columns. */
  checkColumns(at: number, result: unknown): void {
    const { as, declared } = this.job.node.options;
    if (!declared) return;
    if (as === undefined) return checkRow(declared, result);
    for (const { name } of declared) checkCell(declared, name, name === as ? result : this.given.cellsOf(name)?.(at));
  }

  place(at: number, result: unknown): unknown {
    const { as } = this.job.node.options;
    if (as === undefined || (this.givesChanges && this.given.areObjects)) return result;
    const row = this.given.rows[at];
    if (typeof row === 'object' && !Array.isArray(row)) return this.givesChanges ? result : withField(row, as, result);
    throw new PipelineError(
      `A row is ${show(row)}, so it cannot be given the column '${as}'. Leave out as, or use objects.`,
      { kind: 'schema', code: 'WRONG_TYPE' },
    );
  }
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
    const { mapping, at } = this;
    mapping.checkColumns(at, result);
    const value = checked(mapping.job, result, mapping.differences?.of.bind(mapping.differences, at));
    return value instanceof Promise ? value.then(mapping.place.bind(mapping, at)) : mapping.place(at, value);
  }
}

function batchCall(mapping: Mapping): Invocation<unknown[]> {
  const { count } = mapping.given;
  const each = (make: (at: number) => unknown): unknown[] => Array.from({ length: count }, (_, at) => make(at));
  return {
    call: (handler, context) => handler(mapping.argumentWith(each((at) => mapping.read(at))), context),
    take(results) {
      if (!Array.isArray(results) || results.length !== count) {
        const given = Array.isArray(results) ? `${results.length} results` : show(results);
        const message = `The handler returned ${given} for ${count} rows. Return an array with one result for each row.`;
        throw new PipelineError(message, { kind: 'invalidData', code: 'WRONG_LENGTH' });
      }
      for (let at = 0; at < count; at++) mapping.checkColumns(at, results[at]);
      const { differences } = mapping;
      const keep = differences && (() => each((at) => differences.of(at, results[at])));
      return andThen(checked(mapping.job, results, keep), (values) =>
        each((at) => mapping.place(at, (values as unknown[])[at])),
      );
    },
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
