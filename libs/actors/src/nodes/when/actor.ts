import type { Body } from '@spillway/graph';
import { Container } from '../../body/container.ts';
import { expectFlag } from '../../kernel/expect-rows.ts';
import type { Effects } from '../../kernel/chart.ts';
import type { ActorSetup } from '../../kernel/roles.ts';
import { whenChart } from './chart.ts';

/** Runs the side that its condition picks. */
export class WhenActor extends Container implements Effects<typeof whenChart.config> {
  constructor(setup: ActorSetup) {
    super(whenChart, setup);
  }

  conditionHolds(): boolean {
    return expectFlag(this.input, 'The condition');
  }

  awaitSideInputs(): void {
    this.record();
    this.awaitInputsOf(this.side);
  }

  runSide(): void {
    this.startBody(this.side);
  }

  private get side(): Body {
    return this.node.bodies[this.state === 'runningIfTrue' ? 0 : 1] as Body;
  }
}
