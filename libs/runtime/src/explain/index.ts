import type { Pipeline } from '@spillway/graph';
import type { ExplainOptions, Explanation } from './explanation.ts';

/**
 * Says what a run would do if each of its nodes failed or timed out. It calls no handler, only the predicates of policies.
 * Rejects with a `DefinitionError` if the pipeline could not run with these params.
 */
export async function explain(pipeline: Pipeline, options?: ExplainOptions): Promise<Explanation> {
  // Most programs never ask, so they do not load it.
  return (await import('./describe.ts')).describe(pipeline, options);
}
