import type { ExplainOptions, Explanation } from '@spillway/explain';
import { isPipeline, show, type Pipeline } from '@spillway/graph';
import { UsageError } from '@spillway/base';
import { checkOptions } from './option-rules.ts';

/**
 * Says what a run would do if each of its nodes failed or timed out. It calls no handler, only the predicates of policies.
 * Rejects with a `DefinitionError` if the pipeline could not run with these params.
 */
export async function explain(pipeline: Pipeline, options?: ExplainOptions): Promise<Explanation> {
  if (!isPipeline(pipeline))
    throw new UsageError(`explain: ${show(pipeline)} is not a pipeline. Give what pipeline(name, build) returned.`);
  checkOptions('explain', options);
  // Most programs never ask, so they do not load it.
  return (await import('@spillway/explain')).describe(pipeline, options);
}
