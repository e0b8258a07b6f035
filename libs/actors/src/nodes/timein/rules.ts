import { isFatal } from '@spillway/base';
import type { KindRules } from '../../rules/kind-rules.ts';
import { isOwnMissedDeadline } from '../../rules/reuse.ts';

export const timeinRules: KindRules = {
  takes: (failure, { node }, body) => (body === node.bodies[0] && !isFatal(failure) ? 'fallback' : undefined),
  sideEffects: () => 'inside',
  keepsFailure: isOwnMissedDeadline,
};
