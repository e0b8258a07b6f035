import type { ParamValue } from '@spillway/history';
import type { BodyBuilder, NodeDraft } from './body-builder.ts';
import { asserting, raising } from './checks.ts';
import type { Flow } from './flow.ts';
import { edgesOf, graphOf, type Body, type Edge, type Node } from '../graph.ts';
import { laidOver, unwrap, type AnyFunction, type AnyHandler } from '../handler.ts';
import { nodeRules } from '../options/node-rules.ts';
import { rule, show } from '../options/option-rules.ts';
import { isPipeline } from './pipeline-type.ts';

type Options = Readonly<Record<string, unknown>> | undefined;
type Draft = Omit<NodeDraft, 'handler'>;
type RowWiseKind = 'map' | 'mapBatches' | 'filter' | 'flatMap' | 'sink';

/** `Flow` without its types, which users in JavaScript do not have: every argument is checked here. */
class FlowBuilder implements Record<keyof Flow, unknown> {
  constructor(private readonly builder: BodyBuilder) {}

  step(name: string, input: unknown, handler: unknown, options: Options): Edge {
    const wiring = this.builder.wiring(name, input);
    return this.handled(name, handler, { kind: 'step', input: wiring, options, rules: nodeRules.step });
  }

  source(name: string, input: unknown, handler: unknown, options: Options): Edge {
    const wiring = this.builder.wiring(name, input);
    return this.handled(name, handler, { kind: 'source', input: wiring, options, rules: nodeRules.source });
  }

  reduce(name: string, rows: unknown, add: unknown, initial: unknown, options: Options): Edge {
    const input = this.builder.edge(name, rows);
    return this.handled(name, add, { kind: 'reduce', input, initial, options, rules: nodeRules.reduce });
  }

  map(name: string, rows: unknown, handler: unknown, options: Options): Edge {
    return this.rowWise('map', name, rows, handler, options);
  }

  mapBatches(name: string, rows: unknown, handler: unknown, options: Options): Edge {
    return this.rowWise('mapBatches', name, rows, handler, options);
  }

  filter(name: string, rows: unknown, handler: unknown, options: Options): Edge {
    return this.rowWise('filter', name, rows, handler, options);
  }

  flatMap(name: string, rows: unknown, handler: unknown, options: Options): Edge {
    return this.rowWise('flatMap', name, rows, handler, options);
  }

  sink(name: string, rows: unknown, handler: unknown, options: Options): Edge {
    return this.rowWise('sink', name, rows, handler, options);
  }

  partition(name: string, input: unknown, work: unknown, options: Options): Edge {
    const draft = { ...this.cutting(name, input, options), kind: 'partition', required: ['size'] } as const;
    if (typeof work === 'function') return this.handled(name, work, { ...draft, rules: nodeRules.partition });
    const stray = Object.keys(options ?? {}).find(
      (key) => key in nodeRules.partition && !(key in nodeRules.partitionByPipeline),
    );
    if (stray)
      this.builder.refuse(
        name,
        `${stray} is for a handler, and this partition runs a pipeline. Set it on that pipeline's nodes.`,
      );
    return this.calling(name, work, { ...draft, rules: nodeRules.partitionByPipeline });
  }

  union(name: string, branches: unknown, options: Options): Edge {
    if (!Array.isArray(branches) || branches.length === 0)
      this.builder.refuse(name, 'it has no branches. Give a list of refs.');
    const input = new Map(branches.map((ref, at) => [String(at), this.builder.edge(name, ref, `branch ${at}`)]));
    const { merge, minSuccess } = options ?? {};
    if (typeof minSuccess === 'number' && minSuccess > input.size) {
      this.builder.refuse(name, `minSuccess is ${minSuccess}, more than its ${input.size} branches. Lower it.`);
    }
    const draft = { kind: 'union', input, options } as const;
    if (typeof merge !== 'function') return this.add(name, { ...draft, rules: nodeRules.union });
    const handler: AnyFunction = (all, ctx) => (merge as AnyFunction)(Object.values(all as object), ctx);
    return this.add(name, { ...withPolicyOf(merge, { ...draft, rules: nodeRules.merge }), handler });
  }

  join(name: string, rows: unknown, lookup: unknown, options: Options): Edge {
    const input = this.builder.edge(name, rows);
    const draft = { kind: 'join', input, options, rules: nodeRules.join, required: ['on', 'type'] } as const;
    const isBatched = typeof (lookup as { getMany?: unknown } | undefined)?.getMany === 'function';
    if (isBatched) return this.add(name, { ...draft, handler: lookup as AnyHandler });
    if (options?.batchSize !== undefined)
      this.builder.refuse(name, 'batchSize needs a batched lookup. Give { getMany }, or leave it out.');
    return this.handled(name, lookup, draft);
  }

  vectorJoin(name: string, rows: unknown, search: unknown, options: Options): Edge {
    const input = this.builder.edge(name, rows);
    const required = ['on', 'type', 'k'];
    return this.handled(name, search, { kind: 'vectorJoin', input, options, rules: nodeRules.vectorJoin, required });
  }

  timein(name: string, ms: unknown, sides: Options): Edge {
    const { primary, fallback, ...options } = sides ?? {};
    const bodies = [this.body(name, primary, 'primary'), this.body(name, fallback, 'fallback')];
    return this.add(name, {
      kind: 'timein',
      bodies,
      startsEarly: true,
      options: { ...options, ms },
      rules: nodeRules.timein,
      required: ['ms'],
    });
  }

  when(name: string, condition: unknown, sides: Options): Edge {
    const { ifTrue, ifFalse, ...options } = sides ?? {};
    const input = this.builder.edge(name, condition, 'the condition');
    const bodies = [this.body(name, ifTrue, 'ifTrue'), this.body(name, ifFalse, 'ifFalse')];
    return this.add(name, { kind: 'when', input, bodies, startsEarly: true, options, rules: nodeRules.node });
  }

  assert(name: string, input: unknown, predicate: unknown, message?: string): Edge {
    const handler = asserting(this.callable(name, 'the predicate', predicate), message);
    return this.add(name, { kind: 'assert', input: this.builder.wiring(name, input), handler });
  }

  raise(name: string, rows: unknown, error: Options): Edge {
    const code = typeof error?.code === 'number' ? String(error.code) : error?.code;
    return this.add(name, {
      kind: 'raise',
      input: this.builder.edge(name, rows),
      handler: raising(code as string, error?.message as string),
      options: { ...error, code },
      rules: { ...nodeRules.node, code: rule.text, message: rule.text },
      required: ['code', 'message'],
    });
  }

  loop(name: string, input: unknown, build: unknown, options: Options): Record<'rows' | 'state', Edge> {
    const first = this.builder.wiring(name, input);
    const round = this.callable(name, 'the body', build);
    const body = this.builder.inside(name, (inner) => {
      const result = round(flowOn(inner), inner.entry());
      if (typeof result !== 'object' || result === null || result instanceof Promise) return result;
      return Object.fromEntries(Object.entries(result).filter(([key, ref]) => key === 'node' || ref !== undefined));
    });
    this.checkRound(name, body, options?.times);
    const { node } = this.add(name, { kind: 'loop', input: first, bodies: [body], options, rules: nodeRules.loop });
    return { rows: { node, port: 'rows' }, state: { node, port: 'state' } };
  }

  capture(name: string, build: unknown, options: Options): Record<'value' | 'errors', Edge> {
    const bodies = [this.body(name, build)];
    const { node } = this.add(name, { kind: 'capture', bodies, options, rules: nodeRules.capture });
    return { value: { node, port: 'value' }, errors: { node, port: 'errors' } };
  }

  call(name: string, callee: unknown, input: unknown, options: Options): Edge {
    if (options?.onReplay !== undefined && options.async !== true) {
      this.builder.refuse(name, "onReplay is for an async call. Set it on the called pipeline's steps.");
    }
    const wiring = this.builder.wiring(name, input);
    return this.calling(name, callee, { kind: 'call', input: wiring, options, rules: nodeRules.call });
  }

  losses(ref: unknown): Edge {
    const input = this.builder.edge('losses', ref);
    const { nodes, graph } = this.builder.body;
    const known = nodes.find((node) => node.kind === 'losses' && edgesOf(node.input)[0]?.node === input.node);
    if (known) return { node: known };
    const base = `losses of ${Array.from(input.node.name).slice(0, 25).join('') || 'input'}`;
    const twins = [...graph.nodes.values()].filter((node) => node.name.startsWith(base)).length;
    return this.add(twins ? `${base} (${twins + 1})` : base, { kind: 'losses', input });
  }

  set(name: string, value: ParamValue): void {
    this.builder.set({ [name]: value });
  }

  private add(name: string, draft: NodeDraft): Edge {
    return { node: this.builder.add(name, draft) };
  }

  private handled(name: string, given: unknown, draft: Draft): Edge {
    const { handler } = unwrap(this.callable(name, 'the handler', given));
    return this.add(name, { ...withPolicyOf(given, draft), handler: handler as AnyHandler });
  }

  private rowWise(kind: RowWiseKind, name: string, rows: unknown, handler: unknown, options: Options): Edge {
    return this.handled(name, handler, { ...this.cutting(name, rows, options), kind, rules: nodeRules[kind] });
  }

  private calling(name: string, callee: unknown, draft: Draft): Edge {
    if (isPipeline(callee)) return this.add(name, { ...draft, callee: graphOf(callee) });
    const options = { ...(draft.options as Options), pipeline: callee ?? null };
    return this.add(name, { ...draft, options });
  }

  private cutting(name: string, rows: unknown, options: Options): Pick<Draft, 'input' | 'options'> {
    const input = this.builder.wiring(name, rows);
    const by = options?.by;
    if ('node' in input) {
      if (by !== undefined) this.builder.refuse(name, 'by is set, but there is only one input. Leave it out.');
    } else if (!input.has(by as string)) {
      this.builder.refuse(name, `by must name the input to cut: ${[...input.keys()].map(show).join(' or ')}.`);
    }
    return { input, options };
  }

  private body(name: string, build: unknown, side?: string): Body {
    const given = this.callable(name, side ?? 'the body', build);
    return this.builder.inside(name, (inner) => given(flowOn(inner)), side);
  }

  private callable(name: string, what: string, value: unknown): AnyFunction {
    if (typeof value !== 'function') this.builder.refuse(name, `${what} is ${show(value)}. Give a function.`);
    return value as AnyFunction;
  }

  private checkRound(name: string, { result, nodes }: Body, times: unknown): void {
    if ('node' in result || !result.has('next')) {
      this.builder.refuse(name, "the body returns no next. Return { next }, the next round's state.");
    }
    const stray = [...result.keys()].find((key) => !['next', 'emit', 'exit', 'until'].includes(key));
    if (stray) this.builder.refuse(name, `the body returns '${stray}'. Return only next, emit, exit and until.`);
    const state = nodes[0] as Node;
    if (state.users.length === 0 && !edgesOf(result).some((edge) => edge.node === state)) {
      this.builder.refuse(
        name,
        'the body never reads its state, so every round would be the same. Use its second argument.',
      );
    }
    const isUnbounded = times === undefined || (typeof times === 'number' && times < 1);
    if (isUnbounded && !result.has('exit') && !result.has('until')) {
      this.builder.refuse(name, 'nothing would end it. Set times to 1 or more, or return an exit or an until.');
    }
  }
}

/** The draft, with its options laid over those that a wrapped handler carries. */
function withPolicyOf(handler: unknown, draft: Draft): Draft {
  const { options: carried } = unwrap(handler);
  if (!carried) return draft;
  const { onReplay, ...policy } = carried;
  return { ...draft, options: laidOver(draft.rules?.onReplay ? carried : policy, draft.options as Options) };
}

export function flowOn(builder: BodyBuilder): Flow {
  return new FlowBuilder(builder) as unknown as Flow;
}
