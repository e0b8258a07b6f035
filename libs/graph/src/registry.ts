import { DefinitionError } from '@spillway/base';
import { calleesOf, graphOf, type Graph, type Node } from './graph.ts';
import type { Pipeline } from './builder/pipeline-type.ts';
import { checkSharedKeys } from './options/shared-keys.ts';
import { suggest } from './options/suggest.ts';

/** The pipelines that one process has, with those that they call. */
export class Registry {
  private readonly graphs = new Map<string, Graph>();

  /** Throws a `DefinitionError` for two pipelines of one name, a call to a missing one, a cycle of calls, or two limits under one key. */
  constructor(pipelines: readonly Pipeline[]) {
    for (const pipeline of pipelines) this.add(graphOf(pipeline));
    checkSharedKeys(this.all);
    const checked = new Set<Graph>();
    for (const graph of this.graphs.values()) this.checkCalls(graph, [], checked);
  }

  get names(): string[] {
    return [...this.graphs.keys()];
  }

  get all(): Graph[] {
    return [...this.graphs.values()];
  }

  find(name: string): Graph | undefined {
    return this.graphs.get(name);
  }

  /** The pipeline that `node` runs, given the name that its options hold, if it was not handed the pipeline itself. */
  calleeOf(node: Node, name: string | undefined): Graph {
    const callee = node.callee ?? this.graphs.get(name ?? '');
    if (callee) return callee;
    throw new DefinitionError(`${node.key}: there is no pipeline '${name}'. ${suggest(name ?? '', this.names)}`);
  }

  private add(graph: Graph): void {
    const known = this.graphs.get(graph.name);
    if (known === graph) return;
    if (known) throw new DefinitionError(`${graph.name}: two different pipelines have this name. Rename one.`);
    this.graphs.set(graph.name, graph);
    for (const callee of calleesOf(graph)) this.add(callee);
  }

  private checkCalls(graph: Graph, callers: readonly string[], checked: Set<Graph>): void {
    if (checked.has(graph)) return;
    const chain = [...callers, graph.name];
    for (const node of graph.nodes.values()) {
      // A child run is queued by name, for whichever worker has it.
      if (node.options.async || (!node.callee && node.options.pipeline === undefined)) continue;
      const callee = this.calleeOf(node, node.options.pipeline);
      refuseCycle(node, chain, callee.name);
      this.checkCalls(callee, chain, checked);
    }
    checked.add(graph);
  }
}

export function refuseCycle(node: Node, callers: readonly string[], callee: string): void {
  if (!callers.includes(callee)) return;
  const cycle = [...callers.slice(callers.indexOf(callee)), callee].join(' → ');
  throw new DefinitionError(
    `${node.key}: the calls form a cycle, ${cycle}. Remove one of them, or repeat with flow.loop.`,
  );
}
