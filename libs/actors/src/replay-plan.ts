import { edgesOf, withSources, type Body, type Edge, type Node, type Registry } from '@spillway/graph';
import { pathPattern, pathsDownTo } from '@spillway/protocol';
import type { ActorHistory, PlannedWork, RunHistory } from '@spillway/protocol';
import { hasChanged, type Reading } from './finish-changes.ts';

export interface ReplayRequest {
  readonly letters: readonly number[];
  readonly hasEdit: boolean;
  readonly rerunSteps: boolean;
}

/** Whether an input may differ, once the replay is over, from what it was in the revision `since`. */
type IsNew = (since: number) => boolean;
type Changed = (edge: Edge, since: number, reading?: Reading) => boolean;

/** `lost`: it stays failed or cancelled. `back`: it was cancelled, and gives again what it gave before that. */
type Prospect = 'same' | 'new' | 'lost' | 'back';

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
  function visitBody(body: Body, path: string, isEntryNew: IsNew, outside: Changed = () => false): Changed {
    const prospects = new Map<Node, Prospect>();
    const isNew: Changed = (edge, since, reading = 'value') => {
      const { node } = edge;
      if (node.body !== body) return outside(edge, since, reading);
      if (node.kind === 'entry') return reading !== 'losses' && isEntryNew(since);
      const prospect = prospects.get(node);
      if (prospect === 'new' || (prospect === 'back' && reading !== 'value')) return true;
      return hasChanged(history.actors.get(`${path}/${node.name}`), edge, reading, since);
    };
    for (const node of body.nodes) {
      if (node.kind === 'entry') continue;
      const isTolerant = node.kind === 'union' || node.kind === 'losses';
      const isBlocked = !isTolerant && node.needs.some((edge) => prospects.get(edge.node) === 'lost');
      prospects.set(node, isBlocked ? 'lost' : visitNode(node, `${path}/${node.name}`, isNew));
    }
    return isNew;
  }

  function visitNode(node: Node, path: string, isNew: Changed): Prospect {
    const past = history.actors.get(path);
    const finished = past?.finished;
    const isRewired = (finished?.shape ?? node.shape) !== node.shape;
    const isInputNew =
      isRewired || past?.hasRestarted || readsNew(node, isNew, finished?.revision ?? past?.revision ?? 0);
    if (replayed.has(path)) add(path, 'replay');
    else if (!finished) {
      if (past?.state === 'skipped' && !isInputNew) return 'same';
      add(path, 'run');
    } else if (!isInputNew && !touched.has(path)) {
      if (finished.failed && finished.value === undefined) return 'lost';
      return past.state === 'cancelled' ? 'back' : 'same';
    } else if (hasSideEffect(node) && !finished.failed && !(past.hasRestarted && finished.losses) && isInputNew) {
      const { onReplay = request.rerunSteps ? 'rerun' : 'refuse' } = node.options;
      add(path, onReplay);
      if (onReplay !== 'skip') return 'new';
      return past.state === finished.state ? 'same' : 'back';
    } else if (isInputNew && node.bodies.length === 0) add(path, past.children.length > 0 ? 'update' : 'rerun');
    // It may have ended before it got to some of its parts.
    else if (node.kind === 'partition' && hasPartsLeft(past)) add(path, 'update');
    const isEdited = request.hasEdit && replayed.has(path);
    if (past) visitInside(node, past, isNew, (since) => isEdited || edgesOf(node.input).some((e) => isNew(e, since)));
    return 'new';
  }

  function visitInside(node: Node, past: ActorHistory, isNew: Changed, isInputNew: IsNew): void {
    const since = past.finished?.revision ?? 0;
    if (node.kind === 'loop') visitRounds(node, past, isNew, isInputNew);
    else if (node.bodies.length > 0) {
      const isVisited = (body: Body): boolean =>
        body.nodes.some((inner) => history.actors.has(`${past.path}/${inner.name}`));
      const keepsFallback =
        node.kind === 'timein' && past.detail.gaveUp && !node.bodies[0]?.imports.some((edge) => isNew(edge, since));
      const keepsSide = node.kind === 'when' && !isInputNew(since);
      for (const body of node.bodies.slice(keepsFallback ? 1 : 0))
        if (!keepsSide || isVisited(body)) visitBody(body, past.path, () => false, isNew);
    } else if (node.kind === 'call') visitCallee(past, isInputNew);
    else {
      // Parts keep their rows, so only the inputs that go whole to each can change what they read.
      const others =
        node.input && !('node' in node.input) ? [...node.input].filter(([name]) => name !== node.options.by) : [];
      const areOthersNew: IsNew = (revision) => others.some(([, edge]) => isNew(edge, revision));
      for (const unit of past.children) {
        if (replayed.has(unit.path)) add(unit.path, 'replay');
        const mayRun = !unit.finished || unit.hasRestarted || touched.has(unit.path);
        if (unit.detail.span && (mayRun || areOthersNew(unit.revision))) visitCallee(unit, areOthersNew);
      }
    }
  }

  function visitRounds(loop: Node, { path, children }: ActorHistory, isNew: Changed, isInputNew: IsNew): void {
    const [body] = loop.bodies as [Body];
    const next = (body.result as ReadonlyMap<string, Edge>).get('next') as Edge;
    // One round more stands for all that it has not run yet.
    const rounds = children.length + (children.length === loop.options.times ? 0 : 1);
    let isStateNew = isInputNew;
    for (let round = 1; round <= rounds; round++) {
      const isNewInRound = visitBody(body, `${path}/${round}`, isStateNew, isNew);
      if (next.node !== body.nodes[0]) isStateNew = (since) => isNewInRound(next, since);
    }
  }

  function visitCallee({ path, detail, children }: ActorHistory, isInputNew: IsNew): void {
    const callee = children.length > 0 ? registry.find(detail.callee ?? '') : undefined;
    if (callee) visitBody(callee.body, path, (since) => isInputNew(since) || (request.hasEdit && replayed.has(path)));
  }

  const graph = registry.find(history.pipeline);
  if (replayed.has(history.pipeline)) add(history.pipeline, 'replay');
  if (graph) visitBody(graph.body, history.pipeline, () => request.hasEdit && replayed.has(history.pipeline));
  return [...planned.values()];
}

function readsNew(node: Node, isNew: Changed, since: number): boolean {
  const inputs = edgesOf(node.input);
  if (node.kind === 'losses') {
    // What was lost on the way can change even where a step keeps its result.
    return [...withSources(inputs.map((edge) => edge.node))].some((source) => isNew({ node: source }, since, 'losses'));
  }
  if (node.handler || node.kind === 'union') {
    return inputs.some((edge) => isNew(edge, since, node.kind === 'union' ? 'branch' : 'value'));
  }
  const read = [...node.uses.filter((edge) => !node.after.includes(edge)), ...inputs];
  return [...read, ...node.bodies.flatMap((body) => body.imports)].some((edge) => isNew(edge, since));
}

function hasPartsLeft({ detail: { progress }, children }: ActorHistory): boolean {
  return !progress || progress.done < progress.total || children.some((part) => part.detail.span && !part.finished);
}

function hasSideEffect(node: Node): boolean {
  return node.kind === 'step' || node.kind === 'source' || node.options.async === true;
}
