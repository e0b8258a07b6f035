export { describe } from './describe.ts';
export type { ExplainOptions, Explanation, Fate, NodeExplanation, WorstCase } from './explanation.ts';
