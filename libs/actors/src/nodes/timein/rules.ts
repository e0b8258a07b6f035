import type { Body, ResolvedOptions } from '@spillway/graph';
import { isFatal } from '@spillway/base';
import type { KindRules, PrimaryLimits } from '../../rules/kind-rules.ts';
import { isOwnMissedDeadline } from '../../rules/reuse.ts';

export function primaryLimits({ ms = 0, reserveMs }: ResolvedOptions): PrimaryLimits {
  return { ms: ms > 0 ? ms : Infinity, reserveMs };
}

export const timeinRules: KindRules = {
  takes: (failure, { node }, body) => (body === node.bodies[0] && !isFatal(failure) ? 'fallback' : undefined),
  primaryLimits,
  sideEffects: () => 'inside',
  keepsFailure: isOwnMissedDeadline,
  // A primary that was given up stays so, for as long as it would read the same.
  planBodies({ node, past, since, startsAfresh, inputMayChange, mayChange }, planBody) {
    const [primary, fallback] = node.bodies as [Body, Body];
    const staysGivenUp = past.detail.gaveUp && !startsAfresh && !primary.imports.some((edge) => mayChange(edge, since));
    if (!staysGivenUp) planBody(primary, past.path, inputMayChange);
    planBody(fallback, past.path, inputMayChange);
  },
};
