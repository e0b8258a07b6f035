import { DefinitionError } from '@spillway/base';
import type { Params } from '@spillway/history';
import type { StandardSchemaV1 } from '@standard-schema/spec';
import { BodyBuilder } from './body-builder.ts';
import { validate } from './checks.ts';
import { flowOn } from './flow-builder.ts';
import type { Flow } from './flow.ts';
import { graphOf, pipelineOf, type Edge, type Graph } from '../graph.ts';
import type { AnyFunction } from '../handler.ts';
import { problemIn, rule, show } from '../options/option-rules.ts';
import type { FailureCallback } from '../options/options.ts';
import type { Pipeline } from './pipeline-type.ts';
import type { Input, Ref, ValueOf } from './ref.ts';

export interface PipelineOptions {
  readonly name: string;
  /** Defaults for the run's params. */
  readonly params?: Params;
  /** Called for each final failure of one of its nodes. */
  readonly onError?: FailureCallback;
  /** Pipelines that it may call by name. A runtime that is given this one gets them too. */
  readonly uses?: () => readonly Pipeline[];
}

/** The name of the node that checks a pipeline's input against its schema. */
const inputCheck = '(input)';

const rules = { name: rule.name, input: rule.schema, params: rule.params, onError: rule.callback, uses: rule.callback };

/** Builds a pipeline by calling `build` once, now. Throws a `DefinitionError` if it cannot work as written. */
export function pipeline<S extends StandardSchemaV1, R extends Input>(
  options: PipelineOptions & { readonly input: S },
  build: (flow: Flow, input: Ref<StandardSchemaV1.InferOutput<S>>) => R,
): Pipeline<StandardSchemaV1.InferInput<S>, ValueOf<R>>;
export function pipeline<I, R extends Input>(
  nameOrOptions: string | PipelineOptions,
  build: (flow: Flow, input: Ref<I>) => R,
): Pipeline<I, ValueOf<R>>;
export function pipeline(given: string | (PipelineOptions & { input?: StandardSchemaV1 }), build: unknown): Pipeline {
  const options = Object(given) === given ? (given as Exclude<typeof given, string>) : { name: given as string };
  const problem = problemIn({ ...options, name: (options.name as string | undefined) ?? null }, rules);
  if (problem) throw new DefinitionError(`pipeline ${show(options.name)}: ${problem}`);
  const { name, input: schema, params = {}, onError } = options;
  const uses = (): readonly Graph[] => options.uses?.().map(graphOf) ?? [];
  const graph = { name, params, onError, uses, nodes: new Map() } as Graph;
  const builder = new BodyBuilder(graph, name);
  if (typeof build !== 'function') builder.refuse('', 'the second argument must be a function: (flow, input) => ref.');
  let input: Edge = builder.entry();
  if (schema) {
    const handler: AnyFunction = (value) => validate(schema, value, `The input of ${name}`, 'schema');
    input = {
      node: builder.add(inputCheck, {
        kind: 'step',
        input,
        handler,
        options: { onReplay: 'rerun' },
        rules: { onReplay: rule.text },
      }),
    };
  }
  graph.body = builder.finish((build as AnyFunction)(flowOn(builder), input));
  return pipelineOf(graph);
}
