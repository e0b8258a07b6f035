import { DefinitionError } from '@spillway/base';
import type { Body } from '@spillway/graph';
import { roundsSoFar, type RoundsSoFar } from '@spillway/history';
import { Fields, noRowsFrom, Rows, type Value } from '@spillway/values';
import { Container } from '../../body/container.ts';
import { Actor } from '../../kernel/actor.ts';
import type { Effects } from '../../kernel/chart.ts';
import { expectFlag, rowsOrNone } from '../../kernel/expect-rows.ts';
import { condensed, type Failed, type Loss, type Outcome, type Succeeded } from '../../kernel/outcome.ts';
import type { ActorSetup, Child, StopReason, Supervisor } from '../../kernel/roles.ts';
import { loopChart, roundChart } from './chart.ts';
import { rounds } from './rules.ts';

/** For a loop with no `times`. */
const mostRounds = 100_000;

class RoundActor extends Container implements Effects<typeof roundChart.config> {
  runBody(): void {
    this.record();
    this.startBody(this.node.bodies[0] as Body, this.input);
  }
}

type RoundSucceeded = Readonly<{ type: 'round.succeeded'; outcome: Succeeded }>;
type RoundFailed = Readonly<{ type: 'round.failed'; outcome: Failed }>;

/** Runs its body round after round. Each round is an actor, whose result is recorded. */
export class LoopActor
  extends Actor<RoundSucceeded | RoundFailed>
  implements Supervisor, Effects<typeof loopChart.config>
{
  private round = 0;
  private latest: Child | undefined;
  private readonly emitted: Rows[] = [];
  private readonly losses: Loss[] = [];

  constructor(setup: ActorSetup) {
    super(loopChart, setup);
  }

  hear(_round: Child, outcome: Outcome): void {
    if (outcome.type === 'succeeded') this.send({ type: 'round.succeeded', outcome });
    else this.send({ type: 'round.failed', outcome: outcome as Failed });
  }

  isLastRound(event: RoundSucceeded): boolean {
    return (
      this.rowsIn(event, 'exit').count > 0 ||
      expectFlag(outputOf(event, 'until'), `The until of round ${this.round}`) ||
      this.round >= this.times
    );
  }

  refuseEndlessLoop(): void {
    const { result } = this.node.bodies[0] as Body;
    if (this.times < Infinity || (!('node' in result) && (result.has('exit') || result.has('until')))) return;
    throw new DefinitionError(
      `${this.node.key}: times is ${this.options.times}, and nothing else would end it. Set it to 1 or more.`,
    );
  }

  hasRoundsInCheckpoint(): boolean {
    return roundsSoFar(this.log.past) !== undefined;
  }

  recordStart(): void {
    this.record();
  }

  startFirstRound(): void {
    this.startRound(this.input);
  }

  /** Goes on as if the last of those rounds had just ended, with the emitted rows and the losses of them all. */
  resumeFromCheckpoint(): void {
    const { count, finish } = roundsSoFar(this.log.past) as RoundsSoFar;
    this.round = count;
    this.send({ type: 'round.succeeded', outcome: this.run.journal.outcomeOf(finish) as Succeeded });
  }

  collectRound(event: RoundSucceeded): void {
    for (const loss of event.outcome.losses) this.losses.push(loss);
    this.emitted.push(this.rowsIn(event, 'emit'));
  }

  startNextRound(event: RoundSucceeded): void {
    if (this.times === Infinity && this.round >= mostRounds) {
      throw new DefinitionError(
        `${this.node.key}: the loop has not ended after 100,000 rounds. Check its exit or until, or set times.`,
      );
    }
    this.startRound(outputOf(event, 'next'));
  }

  giveRows(event: RoundSucceeded): void {
    const all = Rows.concat([...this.emitted, this.rowsIn(event, 'exit')]);
    const rows = all.count > 0 ? all : noRowsFrom(outputOf(event, 'emit') ?? outputOf(event, 'exit'), {});
    const outputs = new Map<string, Value>().set('rows', rows).set('state', outputOf(event, 'next') as Value);
    this.succeed(new Fields(outputs), condensed(this.losses));
  }

  failAsRound({ outcome }: RoundFailed): void {
    this.setOutcome({ ...outcome, losses: condensed([...this.losses, ...outcome.losses]) });
  }

  protected override stopChildren(reason: StopReason): void {
    this.latest?.stop(reason);
  }

  private get times(): number {
    return rounds(this.options);
  }

  private rowsIn(event: RoundSucceeded, name: 'exit' | 'emit'): Rows {
    return rowsOrNone(outputOf(event, name), `The ${name} of round ${this.round}`);
  }

  private startRound(state: Value | undefined): void {
    const round = ++this.round;
    this.latest = new RoundActor(roundChart, {
      ...this.setup,
      supervisor: this,
      path: `${this.path}/${round}`,
      kind: 'round',
      frame: { ...this.frame, round },
      inherited: { options: this.options, endsAt: Infinity },
    });
    this.latest.start(state);
  }
}

function outputOf({ outcome }: RoundSucceeded, name: string): Value | undefined {
  return (outcome.value as Fields).fields.get(name);
}
