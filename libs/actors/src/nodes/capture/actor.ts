import { andThen } from '@spillway/base';
import type { Body } from '@spillway/graph';
import { Fields, Rows, type Value } from '@spillway/values';
import { Container } from '../../body/container.ts';
import type { Failed, Loss, Succeeded } from '../../kernel/outcome.ts';
import type { Effects } from '../../kernel/chart.ts';
import type { ActorSetup } from '../../kernel/roles.ts';
import { caughtRow } from './caught-row.ts';
import { captureChart } from './chart.ts';

type Caught = Readonly<{ type: 'failure.caught'; outcome: Failed; losses: readonly Loss[] }>;

/** Turns the failures in its body into rows. */
export class CaptureActor extends Container<Caught> implements Effects<typeof captureChart.config> {
  constructor(setup: ActorSetup) {
    super(captureChart, setup);
  }

  takesFailure({ outcome }: { readonly outcome: Failed }): boolean {
    return !outcome.halts && this.rules.takes?.(outcome.failure, this) !== undefined;
  }

  exitsOnError({ outcome }: Caught): boolean {
    return this.rules.takes?.(outcome.failure, this) === 'exit';
  }

  runBody(): void {
    this.record();
    this.startBody(this.node.bodies[0] as Body);
  }

  giveOutputs({ outcome }: { readonly outcome: Succeeded }): void {
    this.succeed(outputs(outcome.value, outcome.losses), delivered(outcome.losses));
  }

  makeErrorRow({ outcome }: { readonly outcome: Failed }): void {
    const { failure } = outcome;
    this.expect(
      andThen(caughtRow(outcome), (caught): Caught => {
        const loss = { path: failure.path, kind: 'captured', count: 1, failure, letters: [], caught } as const;
        // The body's value is gone, and with it whatever was lost on the way there.
        return { type: 'failure.caught', outcome, losses: [...outcome.losses.filter((other) => other.caught), loss] };
      }),
    );
  }

  failWithErrors({ outcome, losses }: Caught): void {
    this.setOutcome({ ...outcome, halts: true, value: outputs(undefined, losses) });
  }

  abandonLetters(): void {
    this.run.journal.abandonInside(this.path);
  }

  giveErrors({ outcome, losses }: Caught): void {
    this.setOutcome(
      { type: 'succeeded', value: outputs(undefined, losses), losses: delivered(losses) },
      outcome.failure,
    );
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
