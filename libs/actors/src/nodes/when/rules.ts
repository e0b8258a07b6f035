import type { KindRules } from '../../rules/kind-rules.ts';
import { isOwnMissedDeadline } from '../../rules/reuse.ts';

export const whenRules: KindRules = {
  sideEffects: () => 'inside',
  keepsFailure: isOwnMissedDeadline,
};
