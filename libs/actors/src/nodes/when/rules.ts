import type { KindRules } from '../../rules/kind-rules.ts';
import { isOwnMissedDeadline } from '../../rules/reuse.ts';

export const whenRules: KindRules = {
  sideEffects: () => 'inside',
  keepsFailure: isOwnMissedDeadline,
  // While the condition stays the same, so does the side.
  planBodies(forecast, planBody) {
    const { node, past, since, inputMayChange } = forecast;
    for (const side of node.bodies) {
      const hasRun = side.nodes.some(({ name }) => forecast.historyAt(`${past.path}/${name}`));
      if (hasRun || inputMayChange(since)) planBody(side, past.path, inputMayChange);
    }
  },
};
