import type { Body } from '@spillway/graph';
import { isFatal } from '@spillway/base';
import type { KindRules } from '../../rules/kind-rules.ts';
import { isOwnMissedDeadline } from '../../rules/reuse.ts';

export const timeinRules: KindRules = {
  takes: (failure, { node }, body) => (body === node.bodies[0] && !isFatal(failure) ? 'fallback' : undefined),
  primaryLimits: ({ ms = 0, reserveMs }) => ({ ms: ms > 0 ? ms : Infinity, reserveMs }),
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
