import { contradictionIn } from '@spillway/policy';
import { DefinitionError } from '@spillway/base';
import type { Params } from '@spillway/history';
import { digest, parseDeclared } from '@spillway/values';
import { edgesOf, type Body, type Edge, type Graph, type Node, type Wiring } from '../graph.ts';
import { problemIn, rule, show, type Rules } from '../options/option-rules.ts';
import { isParam, type Param } from './ref.ts';

const maxNesting = 64;

export interface NodeDraft extends Pick<Node, 'kind' | 'handler' | 'initial' | 'callee'> {
  readonly input?: Wiring | undefined;
  readonly options?: unknown;
  readonly rules?: Rules;
  readonly required?: readonly string[];
  readonly bodies?: readonly Body[];
  readonly startsEarly?: boolean;
}

function isEdge(value: unknown): value is Edge {
  return typeof (value as Partial<Edge> | null | undefined)?.node?.key === 'string';
}

/** Checks and links the nodes of one body. Every refusal is a `DefinitionError` that names the node. */
export class BodyBuilder {
  readonly body: Body;
  private phase: 'open' | 'buildingInside' | 'built' = 'open';

  constructor(
    graph: Graph,
    private readonly key: string,
    private readonly parent?: BodyBuilder,
    private variables?: Params,
    side?: string,
  ) {
    this.body = { parent: parent?.body, side, graph, nodes: [], result: new Map(), imports: [] };
    if (key.split('/').length > maxNesting)
      this.refuse('', `containers nest more than ${maxNesting} deep. Flatten them.`);
  }

  refuse(name: string, problem: string): never {
    throw new DefinitionError(`${name ? `${this.key}/${name}` : this.key}: ${problem}`);
  }

  /** The node that stands for the body's input. */
  entry(): Edge {
    return { node: this.link('', { kind: 'entry' }, {}, [], []) };
  }

  set(params: Params): void {
    this.checkOpen('set');
    const problem = problemIn({ value: params }, { value: rule.params });
    if (problem) this.refuse('set', problem);
    this.variables = { ...this.variables, ...params };
  }

  /** Builds a body inside the container `name`. */
  inside(name: string, build: (inner: BodyBuilder) => unknown, side?: string): Body {
    this.checkName(name);
    const inner = new BodyBuilder(this.body.graph, `${this.key}/${name}`, this, this.variables, side);
    this.phase = 'buildingInside';
    try {
      return inner.finish(build(inner));
    } finally {
      this.phase = 'open';
    }
  }

  finish(result: unknown): Body {
    if (result instanceof Promise) this.refuse('', 'the function that builds it is async. Only handlers may be.');
    if (result === undefined) this.refuse('', 'nothing is returned. Return the ref of the node that has the result.');
    this.body.result = this.wiring('', result, 'the result');
    this.import(edgesOf(this.body.result));
    this.phase = 'built';
    return this.body;
  }

  wiring(name: string, input: unknown, what = 'the input'): Wiring {
    const isPlain = typeof input === 'object' && input !== null && Object.getPrototypeOf(input) === Object.prototype;
    if (isEdge(input) || !isPlain) return this.edge(name, input, what);
    const given = Object.entries(input);
    return new Map(given.map(([field, ref]) => [field, this.edge(name, ref, `'${field}' in ${what}`)]));
  }

  edge(name: string, ref: unknown, what = 'the input'): Edge {
    if (!isEdge(ref)) {
      this.refuse(
        name,
        `${what} is ${show(ref)}, which is not a ref. Use the pipeline's input, or what a flow call returned.`,
      );
    }
    const { body, key } = ref.node;
    if (body.graph !== this.body.graph) {
      this.refuse(name, `${what} is a ref from the pipeline '${body.graph.name}'. Use flow.call to run that pipeline.`);
    }
    if (!this.sees(body)) {
      this.refuse(
        name,
        `${what} is ${key}, which is inside another container. Return it from there, and use the container's ref.`,
      );
    }
    return ref;
  }

  add(name: string, draft: NodeDraft): Node {
    this.checkName(name);
    const { options = {}, rules = {}, required = [] } = draft;
    const isObject = typeof options === 'object' && options !== null;
    const given = isObject
      ? Object.entries<unknown>(options as Record<string, unknown>).filter(([, value]) => value !== undefined)
      : [];
    const dynamic = given.filter(([option, value]) => rules[option]?.[2] && (isParam(value) || isEdge(value))) as [
      string,
      Param | Edge,
    ][];
    const fixed = Object.fromEntries(given.filter(([option]) => !dynamic.some(([taken]) => taken === option)));
    const missing = required.find((option) => !given.some(([key]) => key === option));
    const problem =
      problemIn(isObject ? fixed : options, rules) ??
      (missing && `${missing} is not set. Set it to ${rules[missing]?.[1] ?? 'a value'}.`) ??
      contradictionIn(fixed);
    if (problem) this.refuse(name, problem);
    for (const [option, source] of dynamic) if (!isParam(source)) this.edge(name, source, option);
    const after = [fixed.after ?? []].flat().map((ref) => this.edge(name, ref, 'an item of after'));
    const declared = parseDeclared((fixed.columns ?? {}) as Record<string, string>, (wrong) =>
      this.refuse(name, wrong),
    );
    if (declared.length > 0) fixed.declared = declared;
    const node = this.link(name, draft, fixed, dynamic, after);
    this.body.graph.nodes.set(node.key, node);
    return node;
  }

  private link(name: string, draft: NodeDraft, options: object, dynamic: Node['dynamic'], after: Edge[]): Node {
    const { kind, input, bodies = [], startsEarly = false } = draft;
    const imports = bodies.flatMap((body) => body.imports);
    const sources = dynamic.map(([, source]) => source).filter(isEdge);
    const needs = [...edgesOf(input), ...sources, ...after, ...(startsEarly ? [] : imports)];
    const uses = startsEarly ? [...needs, ...imports] : needs;
    const local = (edges: Edge[]): Node[] => [...new Set(edges.map((e) => e.node))].filter((n) => n.body === this.body);
    const needed = local(needs);
    const wires = input && 'node' in input ? [['', input] as const] : [...(input ?? [])];
    const shape = Number.parseInt(
      digest([kind, wires.map(([field, { node, port }]) => [field, node.key, port])]).slice(0, 7),
      16,
    );
    const node: Node = {
      shape,
      kind,
      name,
      key: name ? `${this.key}/${name}` : this.key,
      body: this.body,
      index: this.body.nodes.length,
      input,
      options,
      rules: draft.rules ?? {},
      dynamic,
      variables: this.variables,
      after,
      needs,
      uses,
      startsEarly,
      users: [],
      waiters: [],
      waits: needed.length,
      handler: draft.handler,
      initial: draft.initial,
      bodies,
      callee: draft.callee,
    };
    for (const used of local(uses)) used.users.push(node);
    for (const used of needed) used.waiters.push(node);
    this.import(uses);
    this.body.nodes.push(node);
    return node;
  }

  private import(edges: readonly Edge[]): void {
    for (const edge of edges) if (edge.node.body !== this.body) this.body.imports.push(edge);
  }

  private sees(body: Body): boolean {
    return body === this.body || (this.parent?.sees(body) ?? false);
  }

  private checkOpen(name: string): void {
    if (this.phase === 'built')
      this.refuse(name, 'its pipeline or container is already built. Add nodes before returning.');
    if (this.phase === 'buildingInside') {
      this.refuse(
        name,
        "a container's body uses the outer flow. Use the flow that the body is given: (f) => f.step(…).",
      );
    }
  }

  private checkName(name: string): void {
    const problem = problemIn(
      { "a node's name": (name as string | undefined) ?? null },
      { "a node's name": rule.name },
    );
    if (problem) this.refuse('', problem);
    this.checkOpen(name);
    if (/^\d+$/.test(name)) this.refuse(name, 'numbers name partitions and rounds. Add a letter to the name.');
    if (this.body.graph.nodes.has(`${this.key}/${name}`)) this.refuse(name, 'two nodes have this name. Rename one.');
  }
}
