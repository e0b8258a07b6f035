import type { Failure } from '@spillway/base';
import { nothing, rowCount, Rows, rowsOf, type Value } from '@spillway/values';
import { Attempting, type Result } from '../../attempts/attempting.ts';
import { expectRows, rowsOrNone } from '../../kernel/expect-rows.ts';

const lossKinds = { ignore: 'ignored', log: 'logged', deadLetter: 'deadLetter' } as const;

/** One call of a handler under its policy: a step of any kind, or one partition. */
export class StepActor extends Attempting {
  /** What a source has yielded in this attempt. */
  private yielded: Rows[] = [];

  protected begin(): void {
    const { state, detail } = this.resumed ?? {};
    this.attempt = detail?.attempt ?? 1;
    if (state === 'waiting') this.retryAt(this.resumedTimerAt ?? 0);
    else this.resume();
  }

  protected tryAgain(): void {
    if (this.isOverdue) return this.expire(this.overrun());
    this.yielded = [];
    const rowsIn = rowCount(this.input);
    this.dispatch(
      this.argument(),
      rowsIn === undefined ? { attempt: this.attempt } : { attempt: this.attempt, rowsIn },
    );
  }

  protected hearResult(result: Result): void {
    if (this.isOverdue) return this.expire(this.overrun());
    if (result.type === 'failed') return this.offer(result.failure);
    if (result.type === 'yielded') {
      this.run.ledger?.refOf(result.value);
      this.yielded.push(rowsOf(result.value) as Rows);
    } else if (this.node.kind === 'source') this.succeed(Rows.concat(this.yielded));
    else this.succeed(this.node.kind === 'assert' || this.node.kind === 'raise' ? this.input : result.value);
  }

  protected override expire(failure: Failure): void {
    this.offer({ ...failure, retryable: false });
  }

  private argument(): Value {
    if (this.node.kind === 'raise') return rowsOrNone(this.input, 'The input').slice(0, 1);
    return this.node.kind === 'reduce' ? expectRows(this.input, 'The input') : (this.input as Value);
  }

  private offer(given: Failure): void {
    const { decision, failure } = this.decide(given);
    if (decision.kind === 'raise') return this.fail(failure);
    if (decision.kind === 'retry') {
      this.remember(failure);
      this.run.log(this.node, failure, decision.delayMs);
      return this.retryAt(this.now + decision.delayMs, failure);
    }
    this.giveUpOn(failure);
    if (decision.kind === 'log') this.run.log(this.node, failure);
    const letters = decision.kind === 'deadLetter' ? this.leaveLetter(failure) : [];
    const count = this.place.kind === 'part' ? (rowCount(this.input) ?? 1) : 1;
    const loss = { path: this.path, kind: lossKinds[decision.kind], count, failure, letters };
    this.end({ type: 'succeeded', value: nothing, losses: [loss] }, failure);
  }

  private retryAt(time: number, failure?: Failure): void {
    this.waitUntil(time, { attempt: this.attempt, failure }, () => {
      this.attempt++;
      this.tryAgain();
    });
  }
}
