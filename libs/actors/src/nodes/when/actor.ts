import type { Body } from '@spillway/graph';
import { Container } from '../../kernel/container.ts';
import { expectFlag } from '../../kernel/expect-rows.ts';

/** Runs the side that its condition picks. */
export class WhenActor extends Container {
  protected begin(): void {
    const holds = expectFlag(this.input, 'The condition');
    const side = this.node.bodies[holds ? 0 : 1] as Body;
    this.enter(holds ? 'condition.held' : 'condition.failed');
    this.whenReady(side, () => this.runBody(side, {}, (outcome) => this.end(outcome)));
  }
}
