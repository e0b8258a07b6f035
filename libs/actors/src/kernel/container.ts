import type { Body } from '@spillway/graph';
import type { Failure } from '@spillway/base';
import type { ActorHistory } from '@spillway/history';
import type { Value } from '@spillway/values';
import { Actor, type StopReason } from './actor.ts';
import type { Frame } from './frame.ts';
import type { Failed, Succeeded } from './outcome.ts';
import { Scope } from './scope.ts';

/** An actor that runs one body at a time. */
export abstract class Container extends Actor {
  protected inner: Scope | undefined;

  protected runBody(
    body: Body,
    { entry, frame = this.frame }: { entry?: Value | undefined; frame?: Frame },
    done: (outcome: Succeeded | Failed) => void,
  ): void {
    const timely = (outcome: Succeeded | Failed): void =>
      this.isOverdue ? this.expire(this.overrun()) : done(outcome);
    this.inner = new Scope(this, body, frame, body.parent && this.place.scope, timely);
    this.inner.start(entry);
  }

  /** Goes on once all that `body` reads from outside is ready. If any of it is lost, the actor is cancelled instead. */
  protected whenReady(body: Body, next: () => void): void {
    this.place.scope?.whenReady(body.imports, (lost) => this.tell(() => (lost ? this.end(lost) : next())));
  }

  /**
   * A timein or a choice starts before what it reads is ready, so it cannot tell whether that has changed. Beginning again
   * costs nothing where its nodes stand, but a missed deadline is in none of them: that waits for its own letter.
   */
  protected override stands(past: ActorHistory): boolean {
    const failure = past.hasRestarted ? undefined : past.finished?.failed?.failure;
    const startsEarly = this.node.kind === 'timein' || this.node.kind === 'when';
    const wasLate = startsEarly && failure?.code === 'NODE_DEADLINE' && failure.path === this.path;
    return (wasLate && !this.run.ledger?.replaysInside(this.path)) || super.stands(past);
  }

  protected override expire(failure: Failure): void {
    this.fail(failure, this.input, this.inner?.losses());
  }

  protected override halt(reason: StopReason): void {
    this.inner?.stop(reason);
  }
}
