import { rulesOf, type KindRules } from '@spillway/actors';
import { paramIn, resolveOptions, type Graph, type Node, type Registry, type ResolvedOptions } from '@spillway/graph';
import { resolveSettings, type Settings } from '@spillway/policy';
import type { Params } from '@spillway/history';

/** Stands for a time that is known only at run time: it does run out, but after any that is known. */
export const someTime = 1e15;

/** What holds for the whole of a supposed run. */
export interface Premises {
  readonly registry: Registry;
  readonly environment: Params | undefined;
  readonly deadlineMs: number;
}

/** A node as a run would configure it. Times with no limit are `Infinity`. */
export interface Configured {
  readonly node: Node;
  readonly rules: KindRules;
  readonly params: Params;
  readonly settings: Settings;
  readonly options: ResolvedOptions;
  readonly unknown: readonly string[];
  readonly timeoutMs: number;
  readonly deadlineMs: number;
  /** For the primary of a timein. */
  readonly timeinMs: number;
  /** How far into the run a timein has only its `reserveMs` left. */
  readonly reserveAtMs: number;
  /** What it runs as part of this run, if that is known. */
  readonly callee: Graph | undefined;
}

export function configure(node: Node, outer: Params, { registry, environment, deadlineMs }: Premises): Configured {
  const params = node.variables ? { ...outer, ...node.variables } : outer;
  const settings = resolveSettings(params, environment);
  const dynamic = node.dynamic.filter(
    ([, source]) => '~param' in source && (paramIn(params, source['~param']) ?? source.fallback) !== undefined,
  );
  const unknown = node.dynamic.filter((one) => !dynamic.includes(one)).map(([option]) => option);
  const options: ResolvedOptions = {
    ...resolveOptions({ ...node, dynamic }, params, () => undefined),
    ...Object.fromEntries(
      unknown.filter((name) => /^(?!reserve|hedge).*ms$/i.test(name)).map((name) => [name, someTime]),
    ),
  };
  const isInline = !options.async && (node.callee ?? options.pipeline) !== undefined;
  const rules = rulesOf(node.kind);
  const { ms: primaryMs = Infinity, reserveMs } = rules.primaryLimits?.(options) ?? {};
  const reserveAtMs = reserveMs === undefined ? Infinity : Math.max(0, deadlineMs - reserveMs);
  return {
    node,
    rules,
    params,
    settings,
    options,
    unknown,
    timeoutMs: limit(options.timeoutMs ?? settings.NODE_EXEC_TIMEOUT),
    deadlineMs: limit(options.deadlineMs),
    timeinMs: Math.min(primaryMs, reserveAtMs),
    reserveAtMs,
    callee: isInline ? registry.calleeOf(node, options.pipeline) : undefined,
  };
}

/** The params inside `graph`, whose own are only defaults. */
export function paramsInside(graph: Graph, outer: Params): Params {
  return { ...graph.params, ...outer };
}

/** Undefined unless the node exists to fail when its input is wrong, as the check of a pipeline's input does. */
export function checkOf({ kind, name }: Node): KindRules['check'] {
  return name === '(input)' ? { failsAs: 'schema', callsUserCode: false } : rulesOf(kind).check;
}

/** Whether it calls code of the user's that may take any time. */
export function mayHang(node: Node): boolean {
  return node.handler !== undefined && (checkOf(node)?.callsUserCode ?? true);
}

function limit(ms = 0): number {
  return ms > 0 ? ms : Infinity;
}
