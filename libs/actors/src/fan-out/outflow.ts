import { andThen, type Eventually } from '@spillway/base';
import type { Rows } from '@spillway/values';
import { Chart, type Effects } from '../kernel/chart.ts';
import { Machine } from '../kernel/machine.ts';
import type { ActorSetup, Child } from '../kernel/roles.ts';

/** A fan-out, to its outflow. */
export interface RowProducer extends Child {
  readonly setup: ActorSetup;
  /** The rows of its result that have become final since it was last asked, as far as they are in order. */
  nextRows(): Eventually<Rows>;
}

/** Offers the finished rows of a fan-out to the nodes that read them before it has ended. */
export const outflowChart = new Chart({
  id: 'outflow',
  initial: 'idle',
  on: { 'producer.stopped': '.closed' },
  states: {
    idle: { on: { 'rows.settled': 'due' } },
    /** It lets this turn of the event loop end, so that a quick node ends first, and its readers get their input whole. */
    due: { entry: 'awaitNextTurn', on: { 'turn.ended': { target: 'idle', actions: 'offerRows' } } },
    closed: { type: 'final' },
  },
});

export class Outflow
  extends Machine<Readonly<{ type: 'rows.settled' | 'turn.ended' | 'producer.stopped' }>>
  implements Effects<typeof outflowChart.config>
{
  constructor(private readonly producer: RowProducer) {
    super(outflowChart);
  }

  awaitNextTurn(): void {
    const { run } = this.producer.setup;
    run.awaiting++;
    run.host.clock.soon(() => {
      run.awaiting--;
      run.post(this, { type: 'turn.ended' });
    });
  }

  offerRows(): void {
    const { producer } = this;
    const offer = (rows: Rows): void => {
      if (rows.count > 0 && !this.hasEnded) producer.setup.supervisor.offer?.(producer, rows);
    };
    void Promise.resolve(andThen(producer.nextRows(), offer)).catch(() => this.recover());
  }

  /** If reading the rows fails, the producer meets the same failure when it merges. */
  protected override recover(): void {
    this.handle({ type: 'producer.stopped' });
  }
}
