import { andThen, type Eventually } from '@spillway/base';
import { Datum, Rows } from '@spillway/values';
import type { Failed } from '../../kernel/outcome.ts';

/** The row of a capture's errors that stands for a failed node or partition. */
export function caughtRow({ failure, input, round }: Failed): Eventually<Rows> {
  return andThen(input?.load(), (given) => new Rows().add(Datum.of([{ failure, input: given, round }])));
}
