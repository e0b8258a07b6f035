import { show } from '@spillway/graph';
import { andThen, PipelineError, type Eventually } from '@spillway/base';
import { checkCell, checkRow, copy, Differences, weigh, withField, type Getter } from '@spillway/values';
import type { GivenRows } from './given-rows.ts';
import { checked } from './invoke.ts';
import type { Job } from './job.ts';
import { forQuickSpread } from './quick-spreads.ts';

/** The most that the copies of one row may weigh. A text that is copied for each of its passages grows with its square. */
const mostCopiedMb = 500;

/** What a map's handler is given of the rows, and where its results go. */
export class Mapping {
  /** Set if the results are whole rows, of which only the changes are kept. */
  private readonly differences: Differences | undefined;
  readonly read: Getter;

  constructor(
    protected readonly job: Job,
    protected readonly given: GivenRows,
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

  /** Checks and copies the result of one row's call. */
  take(at: number, result: unknown): Eventually<unknown> {
    this.checkColumns(at, result);
    const value = checked(this.job, result, this.differences?.of.bind(this.differences, at));
    return value instanceof Promise ? value.then(this.place.bind(this, at)) : this.place(at, value);
  }

  /** As `take`, for a call with the rows at `places`. */
  takeAll(places: readonly number[], results: unknown): Eventually<unknown[]> {
    const { differences } = this;
    const count = places.length;
    if (!Array.isArray(results) || results.length !== count) {
      const given = Array.isArray(results) ? `${results.length} results` : show(results);
      const message = `The handler returned ${given} for ${count} rows. Return an array with one result for each row.`;
      throw new PipelineError(message, { kind: 'invalidData', code: 'WRONG_LENGTH' });
    }
    places.forEach((at, nth) => this.checkColumns(at, results[nth]));
    const keep = differences && (() => places.map((at, nth) => differences.of(at, results[nth])));
    return andThen(checked(this.job, results, keep), (values) =>
      places.map((at, nth) => this.place(at, (values as unknown[])[nth])),
    );
  }

  /** Throws unless the row that the result makes fits the declared columns. */
  protected checkColumns(at: number, result: unknown): void {
    const { as, declared } = this.job.node.options;
    if (!declared) return;
    if (as === undefined) return checkRow(declared, result);
    for (const { name } of declared) checkCell(declared, name, name === as ? result : this.given.cellsOf(name)?.(at));
  }

  protected place(at: number, result: unknown): unknown {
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

class Filtering extends Mapping {
  override take(_at: number, result: unknown): Eventually<unknown> {
    return checked(this.job, result, Boolean);
  }
}

class FlatMapping extends Mapping {
  override take(at: number, result: unknown): Eventually<unknown> {
    if (result !== null && !Array.isArray(result)) {
      const message = `The handler returned ${show(result)}. Return an array of rows, which may be empty.`;
      throw new PipelineError(message, { kind: 'schema', code: 'WRONG_TYPE' });
    }
    this.checkCopies(at, result?.length ?? 0);
    for (const item of result ?? []) this.checkColumns(at, item);
    return andThen(checked(this.job, result), (items) =>
      Array.from((items ?? []) as unknown[], (item) => this.place(at, item)),
    );
  }

  private checkCopies(at: number, count: number): void {
    if (count < 2 || this.job.node.options.as === undefined) return;
    const mb = (count * weigh(this.place(at, null), Infinity)) / 1e6;
    if (mb <= mostCopiedMb) return;
    const message =
      `With as, each of this row's ${count} results gets a copy of it: ${Math.ceil(mb)} MB in all, and the limit is ${mostCopiedMb}. ` +
      'Set as to the name of its large column, which the results then replace, or leave out as and return rows with the columns that you need.';
    throw new PipelineError(message, { kind: 'invalidData', code: 'RESULT_TOO_LARGE' });
  }
}

class Sinking extends Mapping {
  override takeAll(places: readonly number[], result: unknown): Eventually<unknown[]> {
    return checked(this.job, result, () => places.map(() => null)) as Eventually<unknown[]>;
  }
}

/** By what a node gives for each row. */
export const mappings = { one: Mapping, kept: Filtering, many: FlatMapping, none: Sinking } as const;
