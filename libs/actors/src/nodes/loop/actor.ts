import type { Body } from '@spillway/graph';
import { DefinitionError, type Failure } from '@spillway/base';
import { Fields, Rows, type Value } from '@spillway/values';
import { Actor, type Absorber, type StopReason, type Supervisor } from '../../kernel/actor.ts';
import { Container } from '../../kernel/container.ts';
import { expectFlag, rowsOrNone } from '../../kernel/expect-rows.ts';
import { condensed, type Loss, type Outcome } from '../../kernel/outcome.ts';

/** For a loop with no `times`. */
const mostRounds = 100_000;

class RoundActor extends Container {
  protected begin(): void {
    this.enter('body.started');
    this.runBody(this.node.bodies[0] as Body, { entry: this.input }, (outcome) => this.end(outcome));
  }
}

/** Runs its body round after round. Each round is an actor, and so a checkpoint. */
export class LoopActor extends Actor implements Supervisor {
  private round = 0;
  private current: Actor | undefined;
  private readonly emitted: Rows[] = [];
  private readonly losses: Loss[] = [];

  hear(_round: Actor, outcome: Outcome): void {
    this.tell(() => {
      for (const loss of outcome.losses) this.losses.push(loss);
      if (outcome.type === 'succeeded') this.afterRound((outcome.value as Fields).fields);
      else this.end({ ...outcome, losses: condensed(this.losses) });
    });
  }

  absorberOf(_round: Actor, failure: Failure): Absorber | undefined {
    return this.absorberInside(failure);
  }

  protected begin(): void {
    const { result } = this.node.bodies[0] as Body;
    const canExit = !('node' in result) && (result.has('exit') || result.has('until'));
    if (this.times === Infinity && !canExit) {
      throw new DefinitionError(
        `${this.node.key}: times is ${this.options.times}, and nothing else would end it. Set it to 1 or more.`,
      );
    }
    this.enter('body.started');
    this.nextRound(this.input);
  }

  protected override halt(reason: StopReason): void {
    this.current?.stop(reason);
  }

  private get times(): number {
    const { times = 0 } = this.options;
    return times >= 1 ? times : Infinity;
  }

  private nextRound(state: Value | undefined): void {
    const round = ++this.round;
    this.current = new RoundActor({
      ...this.place,
      supervisor: this,
      path: `${this.path}/${round}`,
      kind: 'round',
      frame: { ...this.frame, round },
      inherited: { options: this.options, endsAt: Infinity },
    });
    this.current.start(state);
  }

  private afterRound(outputs: ReadonlyMap<string, Value>): void {
    const state = outputs.get('next') as Value;
    const exit = rowsOrNone(outputs.get('exit'), `The exit of round ${this.round}`);
    this.emitted.push(rowsOrNone(outputs.get('emit'), `The emit of round ${this.round}`));
    if (
      exit.count > 0 ||
      expectFlag(outputs.get('until'), `The until of round ${this.round}`) ||
      this.round >= this.times
    ) {
      const rows = Rows.concat([...this.emitted, exit]);
      return this.succeed(
        new Fields(
          new Map([
            ['rows', rows],
            ['state', state],
          ]),
        ),
        condensed(this.losses),
      );
    }
    if (this.times === Infinity && this.round >= mostRounds) {
      throw new DefinitionError(
        `${this.node.key}: the loop has not ended after 100,000 rounds. Check its exit or until, or set times.`,
      );
    }
    this.nextRound(state);
  }
}
