import type { Failure } from '@spillway/base';
import type { ActorDetail } from '@spillway/history';
import { nothing, rowCount, type Value } from '@spillway/values';
import { Attempting } from '../../attempts/attempting.ts';
import type { Reported } from '../../attempts/flight.ts';
import type { Chart, Effects } from '../../kernel/chart.ts';
import type { ActorSetup } from '../../kernel/roles.ts';
import { stepChart } from './chart.ts';

const lossKinds = { ignore: 'ignored', log: 'logged', deadLetter: 'deadLetter' } as const;
const firstAttempt: ActorDetail = { attempt: 1 };

type Retried = Readonly<{ type: 'failure.retried'; failure: Failure; delayMs: number }>;
type Tolerated = Readonly<{ type: 'failure.tolerated'; failure: Failure; how: keyof typeof lossKinds }>;
type Raised = Readonly<{ type: 'failure.raised'; failure: Failure }>;

/** One call of a handler under its policy: a step of any kind, or one partition. */
export class StepActor<E extends { readonly type: string } = never>
  extends Attempting<Retried | Tolerated | Raised | E>
  implements Effects<typeof stepChart.config>
{
  constructor(setup: ActorSetup, chart: Chart = stepChart) {
    super(chart, setup);
  }

  wasWaiting(): boolean {
    return this.resumed?.state === 'waiting';
  }

  sendAttempt(): void {
    this.dispatch(this.argument(), this.attemptDetail());
  }

  takeResult({ report }: Reported<'returned'>): void {
    this.succeed(report.value);
  }

  askPolicy({ report }: Reported<'failed'>): void {
    this.judge(report.failure);
  }

  askPolicyAboutDeadline(): void {
    this.judge({ ...this.overrun(), retryable: false });
  }

  scheduleRetry({ failure, delayMs }: Retried): void {
    this.log.remember(failure);
    this.run.log(this.node, failure, delayMs);
    this.waitUntil(this.now + delayMs, { attempt: this.attempt, failure });
  }

  resumeWait(): void {
    this.attempt = this.resumed?.detail.attempt ?? 1;
    this.waitUntil(this.resumedTimerAt ?? 0, { attempt: this.attempt });
  }

  countAttempt(): void {
    this.attempt++;
  }

  giveNull({ failure, how }: Tolerated): void {
    this.giveUpOn(failure);
    if (how === 'log') this.run.log(this.node, failure);
    const letters = how === 'deadLetter' ? this.leaveLetter(failure) : [];
    const count = this.kind === 'part' ? (rowCount(this.input) ?? 1) : 1;
    const loss = { path: this.path, kind: lossKinds[how], count, failure, letters };
    this.setOutcome({ type: 'succeeded', value: nothing, losses: [loss] }, failure);
  }

  raiseFailure({ failure }: Raised): void {
    this.setFailure(failure);
  }

  /** What its handler is given. */
  protected argument(): Value {
    return this.input as Value;
  }

  protected attemptDetail(): ActorDetail {
    const rowsIn = rowCount(this.input);
    if (rowsIn !== undefined) return { attempt: this.attempt, rowsIn };
    return this.attempt === 1 ? firstAttempt : { attempt: this.attempt };
  }

  protected judge(given: Failure): void {
    const { decision, failure } = this.decide(given);
    if (decision.kind === 'retry') this.handle({ type: 'failure.retried', failure, delayMs: decision.delayMs });
    else if (decision.kind === 'raise') this.handle({ type: 'failure.raised', failure });
    else this.handle({ type: 'failure.tolerated', failure, how: decision.kind });
  }
}
