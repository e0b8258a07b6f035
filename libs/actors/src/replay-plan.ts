import { edgesOf, type Body, type Edge, type Node, type Registry } from '@spillway/graph';
import { pathPattern, pathsDownTo } from '@spillway/protocol';
import type { ActorHistory, PlannedWork, RunHistory } from '@spillway/protocol';

export interface ReplayRequest {
  readonly letters: readonly number[];
  readonly hasEdit: boolean;
  readonly rerunSteps: boolean;
}

type Changed = (edge: Edge) => boolean;

/**
 * What replaying the letters would do, supposing that each heals. Like parts and rounds are listed once, under a `*`.
 * It errs towards listing too much, since its `refuse` is what keeps a side effect from being repeated.
 */
export function planReplay(history: RunHistory, registry: Registry, request: ReplayRequest): PlannedWork[] {
  const replayed = new Set(request.letters.map((number) => history.letters.entryOf(number)?.path ?? ''));
  const touched = new Set([...replayed].flatMap(pathsDownTo));
  const planned = new Map<string, PlannedWork>();

  function add(path: string, action: PlannedWork['action']): void {
    const work = { path: action === 'replay' && replayed.size <= 100 ? path : pathPattern(path), action };
    planned.set(`${action} ${work.path}`, work);
  }

  /** Returns which of the body's nodes, and of those outside it, may give something new. */
  function visitBody(body: Body, path: string, isEntryNew: boolean, outside: Changed = () => false): Changed {
    const changed = new Set<Node>();
    const isNew: Changed = (edge) => (edge.node.body === body ? changed.has(edge.node) : outside(edge));
    for (const node of body.nodes) {
      if (node.kind === 'entry' ? isEntryNew : visitNode(node, `${path}/${node.name}`, isNew)) changed.add(node);
    }
    return isNew;
  }

  function visitNode(node: Node, path: string, isNew: Changed): boolean {
    const past = history.actors.get(path);
    const read = node.handler
      ? edgesOf(node.input)
      : node.uses.filter((edge) => !node.after.includes(edge) || edgesOf(node.input).includes(edge));
    // What was lost on the way can change even where a step keeps its result.
    const isRewired = (past?.finished?.shape ?? node.shape) !== node.shape;
    const isInputNew =
      isRewired || read.some(isNew) || (node.kind === 'losses' && touched.size > 0 && (past?.detail.rowsOut ?? 0) > 0);
    const finished = past?.finished;
    if (replayed.has(path)) add(path, 'replay');
    else if (!finished) {
      // A reader of a skipped value, or of a failure that stands, stays as it is.
      if (!isInputNew && !touched.has(path) && !mayStart(node, path)) return false;
      if (!past?.children.length) add(path, 'run');
    } else if (!isInputNew && !touched.has(path) && !past.hasRestarted) return false;
    else if (hasSideEffect(node) && !finished.failed && isInputNew) {
      const { onReplay = request.rerunSteps ? 'rerun' : 'refuse' } = node.options;
      add(path, onReplay);
      return onReplay !== 'skip';
    } else if (isInputNew && node.bodies.length === 0) add(path, past.children.length > 0 ? 'update' : 'rerun');
    if (past)
      visitInside(node, past, isNew, edgesOf(node.input).some(isNew) || (request.hasEdit && replayed.has(path)));
    return true;
  }

  /** Whether all that the node needs has succeeded or will run, so that it is not cancelled or skipped again. */
  function mayStart(node: Node, path: string): boolean {
    if (history.actors.get(path)?.state === 'skipped') return false;
    const siblings = node.needs.filter((edge) => edge.node.body === node.body && edge.node.kind !== 'entry');
    return siblings.every(({ node: needed }) => {
      const neededPath = `${path.slice(0, -node.name.length)}${needed.name}`;
      const finished = history.actors.get(neededPath)?.finished;
      if (touched.has(neededPath) || planned.has(`run ${pathPattern(neededPath)}`)) return true;
      return (
        node.kind === 'union' ||
        (finished !== undefined && !finished.failed) ||
        history.actors.get(neededPath)?.hasRestarted
      );
    });
  }

  function visitInside(node: Node, past: ActorHistory, isNew: Changed, isInputNew: boolean): void {
    if (node.kind === 'loop') {
      const [body] = node.bodies as [Body];
      const next = (body.result as ReadonlyMap<string, Edge>).get('next') as Edge;
      past.children.reduce((isStateNew, round) => visitBody(body, round.path, isStateNew, isNew)(next), isInputNew);
    } else if (node.bodies.length > 0) {
      const isVisited = (body: Body): boolean =>
        body.nodes.some((inner) => history.actors.has(`${past.path}/${inner.name}`));
      const keepsFallback = node.kind === 'timein' && past.detail.gaveUp && !node.bodies[0]?.imports.some(isNew);
      for (const body of node.bodies.slice(keepsFallback ? 1 : 0).filter(isVisited))
        visitBody(body, past.path, false, isNew);
    } else if (node.kind === 'call') visitCallee(past, isInputNew);
    else {
      // Parts keep their rows, so only the inputs that go whole to each can change what they read.
      const others =
        node.input && !('node' in node.input) ? [...node.input].filter(([name]) => name !== node.options.by) : [];
      const areOthersNew = others.some(([, edge]) => isNew(edge));
      for (const unit of past.children) {
        if (replayed.has(unit.path)) add(unit.path, 'replay');
        if (unit.detail.span && (areOthersNew || touched.has(unit.path))) visitCallee(unit, areOthersNew);
      }
    }
  }

  function visitCallee({ path, detail, children }: ActorHistory, isInputNew: boolean): void {
    const callee = children.length > 0 ? registry.find(detail.callee ?? '') : undefined;
    if (callee) visitBody(callee.body, path, isInputNew || (request.hasEdit && replayed.has(path)));
  }

  const graph = registry.find(history.pipeline);
  if (replayed.has(history.pipeline)) add(history.pipeline, 'replay');
  if (graph) visitBody(graph.body, history.pipeline, request.hasEdit && replayed.has(history.pipeline));
  return [...planned.values()];
}

function hasSideEffect(node: Node): boolean {
  return node.kind === 'step' || node.kind === 'source' || node.options.async === true;
}
