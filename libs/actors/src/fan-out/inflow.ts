import { andThen, type Eventually } from '@spillway/base';
import { Fields, Rows, rowsOf, valueOf, type Value } from '@spillway/values';
import { expectRows, misfit } from '../kernel/expect-rows.ts';
import { beginsWith } from '../kernel/row-queue.ts';

/** Turns the next rows of the input into those that the units work on. It is called once at a time. */
export type Preparer = (rows: Rows, isLast: boolean) => Eventually<Rows>;

export interface Separated {
  readonly rows: Rows;
  /** The inputs that are not cut, if the rows are the input named `by`. */
  readonly others?: Fields;
}

export function separate(input: Value | undefined, by: string | undefined): Eventually<Separated> {
  if (by === undefined) return { rows: expectRows(input, 'The input') };
  return andThen(fieldsOf(input), (fields) => ({
    rows: expectRows(fields.get(by), `The input '${by}'`),
    others: new Fields(new Map([...fields].filter(([name]) => name !== by))),
  }));
}

/** An edited input is plain data, and is taken apart here. */
function fieldsOf(input: Value | undefined): Eventually<ReadonlyMap<string, Value>> {
  if (input instanceof Fields) return input.fields;
  return andThen(input?.load(), (data) => {
    if (typeof data !== 'object' || data === null) throw misfit('The input', input, 'It must be an object.');
    return new Map(Object.entries(data).map(([name, field]) => [name, valueOf(field)]));
  });
}

/** The rows of a fan-out's input, as they arrive. */
export class Inflow {
  private readonly given: Rows[] = [];
  private last: Eventually<unknown>;

  constructor(
    private readonly by: string | undefined,
    private readonly prepare: Preparer,
  ) {}

  /** Gives the rows that the units work on, after those of every earlier call. */
  add(rows: Rows, isLast: boolean): Eventually<Rows> {
    this.given.push(rows);
    return (this.last = andThen(this.last, () => this.prepare(rows, isLast)));
  }

  /** The rows of the whole input that it has not been given. Undefined if that does not begin with the others. */
  restOf(input: Value): Rows | undefined {
    const rows = rowsIn(input, this.by);
    const given = Rows.concat(this.given);
    return rows && beginsWith(rows, given) ? rows.slice(given.count, rows.count) : undefined;
  }
}

/** Of an input that has not been edited. */
export function rowsIn(input: Value, by: string | undefined): Rows | undefined {
  return rowsOf(by === undefined ? input : ((input as Fields).fields.get(by) as Value));
}
