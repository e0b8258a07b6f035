import type { KindRules } from '../../rules/kind-rules.ts';

export const reduceRules: KindRules = {
  handlerStyle: 'fold',
  // A limit or a breaker counts a reduce as one call, and an option that cannot be read must fail it only with its input.
  isRowWise: ({ options, dynamic }) => !options.rateLimit && !options.breaker && dynamic.length === 0,
  sideEffects: () => 'none',
};
