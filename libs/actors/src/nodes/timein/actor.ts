import type { Failure } from '@spillway/base';
import { makeFailure } from '@spillway/failures';
import type { Body } from '@spillway/graph';
import { isInside, type ActorHistory, type Stamp } from '@spillway/history';
import { Container, type ContainerEvent } from '../../body/container.ts';
import { glance } from '../../kernel/actor.ts';
import type { Effects } from '../../kernel/chart.ts';
import { until } from '../../kernel/frame.ts';
import type { Failed, Succeeded } from '../../kernel/outcome.ts';
import type { ActorSetup, Siblings } from '../../kernel/roles.ts';
import { timeinChart } from './chart.ts';
import { primaryLimits } from './rules.ts';

const expired = { type: 'time.expired' } as const;

/** Uses its primary's result if that comes in time, and otherwise its fallback's. */
export class TimeinActor extends Container<typeof expired> implements Effects<typeof timeinChart.config> {
  private timerAt = Infinity;
  private gaveUpOn: Failure | undefined;

  constructor(setup: ActorSetup) {
    super(timeinChart, setup);
  }

  gaveUpBefore(): boolean {
    return !!this.earlier?.detail.gaveUp;
  }

  isLate(): boolean {
    return this.now > this.timerAt && this.mayGiveUp();
  }

  /** Not while a capture in the primary is failing the run. */
  mayGiveUp(): boolean {
    return !isInside(this.run.doomedAt ?? '', this.path);
  }

  takesFailure({ outcome }: { readonly outcome: Failed }): boolean {
    return !outcome.halts && this.rules.takes?.(outcome.failure, this, this.primary) !== undefined;
  }

  awaitPrimaryInputs(): void {
    this.awaitInputsOf(this.primary);
  }

  startTimer(): void {
    const { earlier } = this;
    if (earlier && earlier === this.resumed) this.timerAt = this.resumedTimerAt ?? Infinity;
    else if (!earlier?.finished) this.timerAt = this.limit();
    const timerAt = this.timerAt < Infinity ? this.clock.dateOf(this.timerAt) : undefined;
    this.record({ basis: this.basis, gaveUp: null, timerAt });
    this.setTimer(this.timerAt, expired);
  }

  runPrimary(): void {
    if (this.timerAt <= this.now) this.handle(expired);
    else this.startBody(this.primary, undefined, { ...until(this.frame, this.timerAt), hasFallback: true });
  }

  abandonPrimary(): void {
    this.stopChildren('abandoned');
    this.inner = undefined;
    for (const { name } of this.primary.nodes) this.run.journal.abandonInside(`${this.path}/${name}`);
  }

  recordGivingUp(event: ContainerEvent | typeof expired): void {
    const before = event.type === 'inputs.arrived' ? this.earlier?.detail.gaveUp : undefined;
    const failure = event.type === 'body.failed' ? event.outcome.failure : (before ?? this.timeOut());
    this.gaveUpOn = failure;
    this.record({ gaveUp: failure, failure });
  }

  awaitFallbackInputs(): void {
    this.awaitInputsOf(this.node.bodies[1] as Body);
  }

  runFallback(): void {
    this.startBody(this.node.bodies[1] as Body);
  }

  takeFallback({ outcome }: { readonly outcome: Succeeded }): void {
    const loss = {
      path: this.path,
      kind: 'fallback',
      count: 1,
      failure: this.gaveUpOn as Failure,
      letters: [],
    } as const;
    this.setOutcome({ ...outcome, losses: [loss, ...outcome.losses] });
  }

  failWithBoth({ outcome }: { readonly outcome: Failed }): void {
    this.setOutcome({ ...outcome, failure: { ...outcome.failure, primary: this.gaveUpOn } });
  }

  private get primary(): Body {
    return this.node.bodies[0] as Body;
  }

  private get basis(): Stamp | undefined {
    return this.run.journal.stampOf(glance(this.setup.scope as Siblings, this.primary.imports));
  }

  /** What it decided before, which holds for as long as the primary would read the same. */
  private get earlier(): ActorHistory | undefined {
    const { past } = this.log;
    return past && past.detail.basis === this.basis ? past : undefined;
  }

  private limit(): number {
    const { ms, reserveMs } = primaryLimits(this.options);
    return Math.min(this.now + ms, reserveMs === undefined ? Infinity : this.run.deadlineAt - reserveMs);
  }

  private timeOut(): Failure {
    const { ms = 0, reserveMs } = this.options;
    const isReserve = Math.abs(this.run.deadlineAt - (reserveMs ?? NaN) - this.timerAt) <= 1;
    const message = `The primary did not finish ${isReserve ? `${reserveMs} ms before the run's deadline` : `within ${ms} ms`}.`;
    return makeFailure({ kind: 'timeout', code: 'TIME_BOX', message, imposed: true }, this.here());
  }
}
