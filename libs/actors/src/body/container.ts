import type { Body } from '@spillway/graph';
import type { Rows, Value } from '@spillway/values';
import { Actor } from '../kernel/actor.ts';
import { noLosses, type Failed, type Lost, type Succeeded } from '../kernel/outcome.ts';
import type { Reader, StopReason } from '../kernel/roles.ts';
import { Scope, type BodyEvent, type BodyOwner } from './scope.ts';

type InputLost = Readonly<{ type: 'input.lost'; lost: Lost }>;
export type ContainerEvent = BodyEvent | Readonly<{ type: 'inputs.arrived' }> | InputLost;

/** An actor that runs one body at a time. */
export abstract class Container<E extends { readonly type: string } = never>
  extends Actor<ContainerEvent | E>
  implements BodyOwner
{
  protected inner: Scope | undefined;

  get resultReader(): Reader | undefined {
    return this.accepts('body.offered') ? this.setup.supervisor.readerOf?.(this) : undefined;
  }

  endAsBody({ outcome }: { readonly outcome: Succeeded }): void {
    this.end(outcome);
  }

  failAsBody({ outcome }: { readonly outcome: Failed }): void {
    this.setOutcome(outcome);
  }

  override failAsOverdue(): void {
    this.setFailure(this.overrun(), this.inner?.losses());
  }

  offerRows({ rows }: { readonly rows: Rows }): void {
    this.setup.supervisor.offer?.(this, rows);
  }

  passLossOn({ lost }: InputLost): void {
    this.setup.supervisor.hear(this, { ...lost, losses: noLosses });
  }

  protected startBody(body: Body, entry?: Value, frame = this.frame): void {
    this.inner = new Scope(this, body, frame, body.parent && this.setup.scope);
    this.inner.start(entry);
  }

  /** Sends `inputs.arrived` once all that `body` reads from outside has succeeded, or `input.lost` for the first that has not. */
  protected awaitInputsOf(body: Body): void {
    const { scope } = this.setup;
    const outcomes = body.imports.map((edge) => scope?.outcomeOf(edge.node));
    const lost = outcomes.find((outcome) => outcome?.type === 'lost');
    const awaited = body.imports[outcomes.indexOf(undefined)]?.node;
    if (lost) this.send({ type: 'input.lost', lost });
    else if (awaited) scope?.watch(awaited, () => this.awaitInputsOf(body));
    else this.send({ type: 'inputs.arrived' });
  }

  protected override stopChildren(reason: StopReason): void {
    this.inner?.stop(reason);
  }
}
