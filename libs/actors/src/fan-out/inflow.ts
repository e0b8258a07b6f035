import { andThen, type Eventually } from '@spillway/base';
import { Fields, rowsOf, valueOf, type Rows, type Value } from '@spillway/values';
import { expectRows, misfit } from '../kernel/expect-rows.ts';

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

/** Has each call wait for the one before it. */
export function inOrder(prepare: Preparer): Preparer {
  let last: Eventually<unknown>;
  return (rows, isLast) => (last = andThen(last, () => prepare(rows, isLast)));
}

/** Of an input that has not been edited. */
export function rowsIn(input: Value, by: string | undefined): Rows | undefined {
  return rowsOf(by === undefined ? input : ((input as Fields).fields.get(by) as Value));
}
