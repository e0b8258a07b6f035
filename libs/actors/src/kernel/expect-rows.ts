import { show } from '@spillway/graph';
import { PipelineError } from '@spillway/base';
import { Datum, isNothing, Rows, rowsOf, type Value } from '@spillway/values';

export function misfit(what: string, value: Value | undefined, fix: string): PipelineError {
  const found = value instanceof Datum && value.rows < 0 && !value.blob ? show(value.load()) : 'of another type';
  return new PipelineError(`${what} is ${found}. ${fix}`, { kind: 'schema', code: 'WRONG_TYPE' });
}

/** Throws a `schema` error unless the value is an array. */
export function expectRows(value: Value | undefined, what: string): Rows {
  const rows = value && rowsOf(value);
  if (!rows) throw misfit(what, value, 'It must be an array of rows.');
  return rows;
}

/** As `expectRows`, where null stands for no rows. */
export function rowsOrNone(value: Value | undefined, what: string): Rows {
  return !value || isNothing(value) ? new Rows() : expectRows(value, what);
}

/** Null counts as false. */
export function expectFlag(value: Value | undefined, what: string): boolean {
  if (!value || isNothing(value)) return false;
  const flag = value instanceof Datum && !value.blob ? value.load() : undefined;
  if (typeof flag !== 'boolean') throw misfit(what, value, 'It must be true, false or null.');
  return flag;
}
