import type { Value } from '@spillway/values';
import { rowsOrNone } from '../../kernel/expect-rows.ts';
import { AssertActor } from '../assert/actor.ts';

/** An assert that its input has no rows, for which the first is enough. */
export class RaiseActor extends AssertActor {
  protected override argument(): Value {
    return rowsOrNone(this.input, 'The input').slice(0, 1);
  }
}
