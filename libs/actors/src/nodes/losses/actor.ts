import { edgesOf, withSources, type Loss as PublicLoss } from '@spillway/graph';
import { numbersIn } from '@spillway/base';
import { letterIdOf, type LossRecord } from '@spillway/history';
import { digest, valueOf } from '@spillway/values';
import { Actor } from '../../kernel/actor.ts';

export function publicLoss(runId: string, { path, kind, count, failure, letters }: LossRecord): PublicLoss {
  return { path, kind, count, failure, deadLetterIds: numbersIn(letters).map((number) => letterIdOf(runId, number)) };
}

/** Hands on what was lost on the way to its input. */
export class LossesActor extends Actor {
  protected begin(): void {
    this.succeed(valueOf(this.found().map((loss) => publicLoss(this.run.id, loss))));
  }

  protected override reads(): string[] {
    return [digest(this.found().map(({ path, kind, count, letters }) => [path, kind, count, letters]))];
  }

  private found(): LossRecord[] {
    const sources = [...withSources(edgesOf(this.node.input).map((edge) => edge.node))];
    sources.sort((a, b) => (a.body === b.body ? a.index - b.index : a.key.split('/').length - b.key.split('/').length));
    return sources.flatMap((node) => this.place.scope?.outcomeOf(node)?.losses ?? []);
  }
}
