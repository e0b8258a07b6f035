import { isFatal } from '@spillway/base';
import type { KindRules } from '../../rules/kind-rules.ts';

export const captureRules: KindRules = {
  takes(failure, { options }) {
    if (isFatal(failure) && failure.kind !== 'raised') return undefined;
    return options.exitOnError ? 'exit' : 'captured';
  },
  sideEffects: () => 'inside',
};
