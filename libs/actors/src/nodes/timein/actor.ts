import type { Body } from '@spillway/graph';
import { isFatal, type Failure } from '@spillway/base';
import { makeFailure } from '@spillway/failures';
import { isInside } from '@spillway/history';
import type { Absorber } from '../../kernel/actor.ts';
import { Container } from '../../kernel/container.ts';
import { until } from '../../kernel/frame.ts';
import type { Failed, Succeeded } from '../../kernel/outcome.ts';

/** Uses its primary's result if that comes in time, and otherwise its fallback's. */
export class TimeinActor extends Container {
  private timerAt = Infinity;

  override absorberInside(failure: Failure): Absorber | undefined {
    return this.state === 'tryingPrimary' && !isFatal(failure) ? 'timein' : super.absorberInside(failure);
  }

  protected begin(): void {
    const [primary] = this.node.bodies as [Body];
    this.whenReady(primary, () => {
      const basis = this.run.ledger?.stampOf(this.place.scope?.glance(primary.imports) ?? []);
      // What it decided before holds for as long as the primary would read the same.
      const earlier = this.past?.detail.basis === basis ? this.past : undefined;
      if (earlier?.detail.gaveUp) return this.fallBack('primary.failed', earlier.detail.gaveUp);
      if (earlier && earlier === this.resumed) this.timerAt = this.resumedTimerAt ?? Infinity;
      else if (!earlier?.finished) this.timerAt = this.limit();
      this.enter('primary.started', {
        basis,
        gaveUp: null,
        timerAt: this.timerAt < Infinity ? this.clock.dateOf(this.timerAt) : undefined,
      });
      if (this.timerAt <= this.now) return this.timeOut();
      this.setTimer(this.timerAt, () => this.timeOut());
      const frame = { ...until(this.frame, this.timerAt), hasFallback: true };
      this.runBody(primary, { frame }, (outcome) => this.hearPrimary(outcome));
    });
  }

  private limit(): number {
    const { ms = 0, reserveMs } = this.options;
    return Math.min(
      ms > 0 ? this.now + ms : Infinity,
      reserveMs === undefined ? Infinity : this.run.deadlineAt - reserveMs,
    );
  }

  private hearPrimary(outcome: Succeeded | Failed): void {
    if (outcome.type === 'succeeded') return this.now > this.timerAt ? this.timeOut() : this.end(outcome);
    if (outcome.halts || isFatal(outcome.failure)) return this.end(outcome);
    this.fallBack('primary.failed', outcome.failure);
  }

  private timeOut(): void {
    if (this.state !== 'tryingPrimary' || isInside(this.run.doomedAt ?? '', this.path)) return;
    const { ms = 0, reserveMs } = this.options;
    const isReserve = Math.abs(this.run.deadlineAt - (reserveMs ?? NaN) - this.timerAt) <= 1;
    const message = `The primary did not finish ${isReserve ? `${reserveMs} ms before the run's deadline` : `within ${ms} ms`}.`;
    this.fallBack(
      'time.expired',
      makeFailure({ kind: 'timeout', code: 'TIME_BOX', message, imposed: true }, this.here()),
    );
  }

  private fallBack(event: string, failure: Failure): void {
    const [primary, fallback] = this.node.bodies as [Body, Body];
    this.halt('abandoned');
    this.inner = undefined;
    this.setTimer(Infinity, () => undefined);
    for (const { name } of primary.nodes) this.run.ledger?.abandonInside(`${this.path}/${name}`);
    this.enter(event, { gaveUp: failure, failure });
    const loss = { path: this.path, kind: 'fallback', count: 1, failure, letters: [] } as const;
    this.whenReady(fallback, () =>
      this.runBody(fallback, {}, (outcome) => {
        if (outcome.type === 'succeeded') this.end({ ...outcome, losses: [loss, ...outcome.losses] });
        else this.end({ ...outcome, failure: { ...outcome.failure, primary: failure } });
      }),
    );
  }
}
