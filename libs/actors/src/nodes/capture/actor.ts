import type { Body } from '@spillway/graph';
import { andThen, type Eventually, type Failure } from '@spillway/base';
import { Datum, Fields, Rows, type Value } from '@spillway/values';
import type { Absorber } from '../../kernel/actor.ts';
import { Container } from '../../kernel/container.ts';
import type { Failed, Loss, Succeeded } from '../../kernel/outcome.ts';
import { isCatchable } from '../tolerance.ts';

/** The row of a capture's errors that stands for a failed node or partition. */
export function caughtRow({ failure, input, round }: Failed): Eventually<Rows> {
  return andThen(input?.load(), (given) => new Rows().add(Datum.of([{ failure, input: given, round }])));
}

/** Turns the failures in its body into rows. */
export class CaptureActor extends Container {
  override absorberInside(failure: Failure): Absorber | undefined {
    if (!isCatchable(failure)) return super.absorberInside(failure);
    return this.options.exitOnError ? 'exit' : 'capture';
  }

  protected begin(): void {
    this.enter('body.started');
    this.runBody(this.node.bodies[0] as Body, {}, (outcome) => this.hearBody(outcome));
  }

  private hearBody(outcome: Succeeded | Failed): void {
    if (outcome.type === 'succeeded') {
      return this.succeed(outputs(outcome.value, outcome.losses), delivered(outcome.losses));
    }
    if (outcome.halts || !isCatchable(outcome.failure)) return this.end(outcome);
    this.with(caughtRow(outcome), (caught) => {
      const { failure } = outcome;
      const loss = { path: failure.path, kind: 'captured', count: 1, failure, letters: [], caught } as const;
      // The body's value is gone, and with it whatever was lost on the way there.
      const losses = [...outcome.losses.filter((earlier) => earlier.caught), loss];
      const value = outputs(undefined, losses);
      if (this.options.exitOnError) return this.end({ ...outcome, halts: true, value });
      this.run.ledger?.abandonInside(this.path);
      this.end({ type: 'succeeded', value, losses: delivered(losses) }, failure);
    });
  }
}

function outputs(value: Value | undefined, losses: readonly Loss[]): Fields {
  const fields = new Map<string, Value>([['errors', Rows.concat(losses.flatMap((loss) => loss.caught ?? []))]]);
  return new Fields(value ? fields.set('value', value) : fields);
}

/** So that a capture further out does not take the same rows again. */
function delivered(losses: readonly Loss[]): Loss[] {
  return losses.map((loss) => ({ ...loss, caught: undefined }));
}
