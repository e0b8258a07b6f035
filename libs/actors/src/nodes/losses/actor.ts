import { numbersIn } from '@spillway/base';
import type { Loss as PublicLoss } from '@spillway/graph';
import { letterIdOf, type LossRecord } from '@spillway/history';
import { digest, valueOf } from '@spillway/values';
import { Actor } from '../../kernel/actor.ts';
import type { Effects } from '../../kernel/chart.ts';
import type { ActorSetup } from '../../kernel/roles.ts';
import { dependenciesOf } from '../../rules/reuse.ts';
import { lossesChart } from './chart.ts';

export function publicLoss(runId: string, { path, kind, count, failure, letters }: LossRecord): PublicLoss {
  return { path, kind, count, failure, deadLetterIds: numbersIn(letters).map((number) => letterIdOf(runId, number)) };
}

/** Hands on what was lost on the way to its input. */
export class LossesActor extends Actor implements Effects<typeof lossesChart.config> {
  constructor(setup: ActorSetup) {
    super(lossesChart, setup);
  }

  override reads(): string[] {
    return [digest(this.found().map(({ path, kind, count, letters }) => [path, kind, count, letters]))];
  }

  giveLosses(): void {
    this.succeed(valueOf(this.found().map((loss) => publicLoss(this.run.id, loss))));
  }

  private found(): LossRecord[] {
    const { edges } = dependenciesOf(this.rules, this.node);
    return edges.flatMap(({ node }) => this.setup.scope?.outcomeOf(node)?.losses ?? []);
  }
}
