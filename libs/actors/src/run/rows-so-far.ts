import { allOf, andThen, type Eventually } from '@spillway/base';
import type { Graph } from '@spillway/graph';
import { lastName, type ActorHistory, type RunHistory } from '@spillway/history';
import { groupsIn, Rows, rowsOf, type Value } from '@spillway/values';
import { layoutOf, outputsOf, type Commit } from '../chunks/layout.ts';
import type { RulesOf } from '../rules/kind-rules.ts';

/** The path of the node whose rows are the pipeline's result, if it stores them one by one as they are done. */
export function resultPathOf(graph: Graph, rulesOf: RulesOf, path = graph.name): string | undefined {
  const { result } = graph.body;
  if (!('node' in result) || result.port !== undefined || result.node.kind === 'entry') return undefined;
  const { kind, name, callee, options } = result.node;
  if (kind === 'call') return callee && !options.async ? resultPathOf(callee, rulesOf, `${path}/${name}`) : undefined;
  const { units, handlerStyle } = rulesOf(kind);
  const storesRows = handlerStyle ? handlerStyle === 'stream' : units !== undefined && units.gives !== 'none';
  return storesRows ? `${path}/${name}` : undefined;
}

/** What is done of a run's result. `history` must be whole. During a replay, it is the result that the run had before. */
export function rowsSoFar(history: RunHistory): Eventually<Value> {
  const { root, actors } = history;
  const node = actors.get(root?.detail.resultPath ?? '');
  const whole = root?.finished?.value ?? node?.finished?.value;
  if (whole !== undefined) return history.value(whole);
  if (!node) return new Rows();
  const units = node.kind === 'source' ? [node] : inOrder(node.children.filter(({ detail }) => detail.span));
  return andThen(allOf(units.map((unit) => rowsOfUnit(history, unit))), (parts) => Rows.concat(parts));
}

function inOrder(units: ActorHistory[]): ActorHistory[] {
  return units.sort((a, b) => Number(lastName(a.path)) - Number(lastName(b.path)));
}

function rowsOfUnit(history: RunHistory, { kind, finished, commits }: ActorHistory): Eventually<Rows> {
  if (kind === 'part') return (finished?.value !== undefined && rowsOf(history.value(finished.value))) || new Rows();
  const restored = commits.map(({ rows, fate, revision, output }): Commit => ({
    rows,
    fate,
    revision,
    output: output === undefined ? undefined : groupsIn(history.value(output)),
  }));
  const count = commits.reduce((most, { rows }) => rows.reduce((a, b) => Math.max(a, b), most), 0);
  return outputsOf(layoutOf(restored, count));
}
