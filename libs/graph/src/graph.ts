import type { MinSuccess, Policy } from '@spillway/policy';
import { DefinitionError } from '@spillway/base';
import type { Params } from '@spillway/history';
import type { Field } from '@spillway/values';
import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { AnyHandler } from './handler.ts';
import type { CacheOptions } from './options/cache.ts';
import type { Rules } from './options/option-rules.ts';
import type { Breaker, FailureCallback } from './options/options.ts';
import type { RateLimits } from './options/rate-limit.ts';
import type { Flow } from './builder/flow.ts';
import { isPipeline, type Pipeline } from './builder/pipeline-type.ts';
import type { Param } from './builder/ref.ts';

/** What a `Ref` is at run time. */
export interface Edge {
  readonly node: Node;
  /** Which output, for a node that has several. */
  readonly port?: string;
}

export type Wiring = Edge | ReadonlyMap<string, Edge>;

/** The options of any node, once params and refs have been read. */
export interface ResolvedOptions extends Policy {
  readonly deadlineMs?: number;
  readonly origin?: string;
  readonly timeoutMs?: number;
  readonly onFailure?: FailureCallback;
  readonly logPath?: string;
  readonly output?: StandardSchemaV1;
  readonly pool?: string;
  readonly isolate?: boolean;
  readonly rateLimit?: RateLimits;
  readonly breaker?: Breaker;
  readonly hedgeAfterMs?: number;
  readonly cache?: CacheOptions;
  readonly onReplay?: 'rerun' | 'skip';
  readonly ignoreFailures?: boolean;
  readonly ignoreTimeouts?: boolean;
  readonly minSuccess?: MinSuccess;
  readonly order?: 'interleave' | 'concat';
  readonly concurrency?: number;
  readonly size?: number;
  readonly chunkSize?: number;
  readonly batchSize?: number;
  readonly bisect?: boolean;
  readonly by?: string;
  readonly on?: string;
  readonly as?: string;
  /** The columns whose types the node states. */
  readonly declared?: readonly Field[];
  readonly type?: 'inner' | 'left';
  readonly many?: boolean;
  readonly k?: number;
  readonly ms?: number;
  readonly reserveMs?: number;
  readonly pipeline?: string;
  readonly async?: boolean;
  readonly times?: number;
  readonly exitOnError?: boolean;
}

/** A kind of node has the name of the method that adds it. */
export type NodeKind = Exclude<keyof Flow, 'set'>;

export type ActorKind = NodeKind | 'run' | 'part' | 'chunk' | 'round';

export interface Node {
  /** An `entry` does no work: it stands for the input of a pipeline, or the state of a loop. */
  readonly kind: NodeKind | 'entry';
  readonly name: string;
  /** The names of the pipeline, the containers and the node, joined by `/`. */
  readonly key: string;
  /** A hash of its kind and of where its input comes from. */
  readonly shape: number;
  readonly body: Body;
  /** Its place in `body.nodes`. */
  readonly index: number;
  readonly input: Wiring | undefined;
  readonly options: ResolvedOptions;
  readonly rules: Rules;
  readonly dynamic: readonly (readonly [option: string, source: Param | Edge])[];
  /** What `flow.set` has set before this node. */
  readonly variables: Params | undefined;
  /** What it waits for without reading. */
  readonly after: readonly Edge[];
  /** What must have settled before it starts. */
  readonly needs: readonly Edge[];
  /** `needs`, and what its bodies read from outside, which it waits for only if it runs them. */
  readonly uses: readonly Edge[];
  /** Whether it may never run some of its bodies, and so waits for what one of them reads only when it gets there. */
  readonly startsEarly: boolean;
  /** The nodes of the same body that use it. */
  readonly users: Node[];
  /** The nodes of the same body that need it. */
  readonly waiters: Node[];
  /** How many nodes of the same body it needs. */
  readonly waits: number;
  readonly handler?: AnyHandler | undefined;
  /** For a reduce. */
  readonly initial?: unknown;
  /** Primary and fallback; if true and if false; or the one body of a loop or a capture. */
  readonly bodies: readonly Body[];
  /** For a call or a partition that was given a pipeline rather than its name. */
  readonly callee?: Graph | undefined;
}

/** Nodes that start and end together: a pipeline, or one side of a container. Each comes after those that it uses. */
export interface Body {
  readonly parent: Body | undefined;
  /** What it is called, if its container has several. */
  readonly side: string | undefined;
  readonly graph: Graph;
  readonly nodes: Node[];
  result: Wiring;
  /** What it, or a body inside it, reads from outside. */
  readonly imports: Edge[];
}

export interface Graph {
  readonly name: string;
  readonly params: Params;
  readonly onError: FailureCallback | undefined;
  readonly nodes: Map<string, Node>;
  /** What it may call by name. */
  readonly uses: () => readonly Graph[];
  body: Body;
}

/** The graphs that a worker must have with this one. */
export function calleesOf({ nodes, uses }: Graph): Graph[] {
  return [...[...nodes.values()].flatMap(({ callee }) => callee ?? []), ...uses()];
}

export function edgesOf(wiring: Wiring | undefined): Edge[] {
  if (!wiring) return [];
  return 'node' in wiring ? [wiring] : [...wiring.values()];
}

export function pipelineOf(graph: Graph): Pipeline {
  return Object.defineProperty({ name: graph.name }, '~pipeline', { value: graph }) as Pipeline;
}

export function graphOf(pipeline: Pipeline): Graph {
  if (!isPipeline(pipeline)) throw new DefinitionError('That is not a pipeline. Make one with pipeline(name, build).');
  return pipeline['~pipeline'] as unknown as Graph;
}
