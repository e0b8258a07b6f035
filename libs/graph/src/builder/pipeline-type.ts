import { DefinitionError } from '@spillway/base';
import type { Graph } from '../graph.ts';

/** A graph of nodes that turns an `I` into an `O`. */
export interface Pipeline<I = never, O = unknown> {
  readonly name: string;
  /** Only for the type checker. */
  readonly '~pipeline': (input: I) => O;
}

export function isPipeline(value: unknown): value is Pipeline {
  return typeof value === 'object' && value !== null && '~pipeline' in value;
}

export function pipelineOf(graph: Graph): Pipeline {
  return Object.defineProperty({ name: graph.name }, '~pipeline', { value: graph }) as Pipeline;
}

export function graphOf(pipeline: Pipeline): Graph {
  if (!isPipeline(pipeline)) throw new DefinitionError('That is not a pipeline. Make one with pipeline(name, build).');
  return pipeline['~pipeline'] as unknown as Graph;
}
