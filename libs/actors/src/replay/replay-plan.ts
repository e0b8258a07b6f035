import { edgesOf, withSources, type Body, type Edge, type Node, type Registry } from '@spillway/graph';
import { lastName, parentPath, pathPattern, pathsDownTo } from '@spillway/history';
import type { ActorHistory, PlannedWork, RunHistory } from '@spillway/history';
import { hasChanged, type Reading } from './finish-changes.ts';

export interface ReplayRequest {
  readonly letters: readonly number[];
  readonly hasEdit: boolean;
  readonly rerunSteps: boolean;
}

/** Whether an input may differ, once the replay is over, from what it was in the revision `since`. */
type IsNew = (since: number, reading?: Reading) => boolean;
type Changed = (edge: Edge, since: number, reading?: Reading) => boolean;

/**
 * `grown`: it may gain rows, and keeps those that it had. `lost`: it stays failed or cancelled.
 * `back`: it was cancelled, and gives again what it gave before that.
 */
type Prospect = 'same' | 'grown' | 'new' | 'lost' | 'back';

const rowWiseKinds = new Set<Node['kind']>(['map', 'mapBatches', 'join', 'vectorJoin', 'partition', 'assert']);
const harmlessKinds = new Set<Node['kind']>(['join', 'vectorJoin', 'union', 'reduce', 'assert', 'raise', 'losses']);

/**
 * What replaying the letters would do, supposing that each heals. Like parts and rounds are listed once, under a `*`.
 * It errs towards listing too much, since its `refuse` is what keeps a side effect from being repeated.
 */
export function planReplay(history: RunHistory, registry: Registry, request: ReplayRequest): PlannedWork[] {
  const replayed = new Set(request.letters.map((number) => history.letters.entryOf(number)?.path ?? ''));
  const touched = new Set([...replayed].flatMap(pathsDownTo));
  const planned = new Map<string, PlannedWork>();
  /** Parts whose rows may run again in a new part, where no step has a result to keep. */
  const undone = new Set<string>();

  function add(path: string, action: PlannedWork['action']): void {
    const work = { path: action === 'replay' && replayed.size <= 100 ? path : pathPattern(path), action };
    planned.set(`${action} ${work.path}`, work);
  }

  function isInUndone(path: string): boolean {
    return undone.size > 0 && pathsDownTo(path).some((outer) => undone.has(outer));
  }

  /** Returns which of the body's nodes, and of those outside it, may give something new. */
  function visitBody(body: Body, path: string, isEntryNew: IsNew, outside: Changed = () => false): Changed {
    const prospects = new Map<Node, Prospect>();
    const isNew: Changed = (edge, since, reading = 'value') => {
      const { node } = edge;
      if (node.body !== body) return outside(edge, since, reading);
      if (node.kind === 'entry') return reading !== 'losses' && isEntryNew(since, reading);
      const prospect = prospects.get(node);
      if (prospect === 'new' || (prospect === 'grown' && reading !== 'oldRows')) return true;
      if (prospect === 'back' && (reading === 'branch' || reading === 'losses')) return true;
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
    const isUndone = isInUndone(path);
    const isInputNew =
      isUndone || isRewired || past?.hasRestarted || readsNew(node, isNew, finished?.revision ?? past?.revision ?? 0);
    if (replayed.has(path)) add(path, 'replay');
    else if (!finished) {
      if (past?.state === 'skipped' && !isInputNew) return 'same';
      const isRepeat = !past && mayBeRenamed(node, history.actors.get(parentPath(path)));
      add(path, isRepeat && node.options.onReplay !== 'rerun' && !request.rerunSteps ? 'refuse' : 'run');
    } else if (!isInputNew && !touched.has(path)) {
      if (finished.failed && finished.value === undefined) return 'lost';
      return past.state === 'cancelled' ? 'back' : 'same';
    } else if (hasSideEffect(node) && !finished.failed && !(past.hasRestarted && finished.losses) && isInputNew) {
      const asked = isUndone && node.options.onReplay === 'skip' ? undefined : node.options.onReplay;
      const onReplay = asked ?? (request.rerunSteps ? 'rerun' : 'refuse');
      add(path, onReplay);
      if (onReplay !== 'skip') return 'new';
      return past.state === finished.state ? 'same' : 'back';
    } else if (isInputNew && node.bodies.length === 0) add(path, past.children.length > 0 ? 'update' : 'rerun');
    // It may have ended before it got to some of its parts.
    else if (node.kind === 'partition' && hasPartsLeft(past)) add(path, 'update');
    const isEdited = request.hasEdit && replayed.has(path);
    const isOwnNew: IsNew = (since, reading) =>
      isEdited || edgesOf(node.input).some((edge) => isNew(edge, since, reading));
    if (past) visitInside(node, past, isNew, isOwnNew);
    return past && !isRewired && !isEdited && onlyGrows(node, past, isNew) ? 'grown' : 'new';
  }

  /** Whether every row that the node gave is sure to stay as it was. */
  function onlyGrows(node: Node, { path, finished, children }: ActorHistory, isNew: Changed): boolean {
    const since = finished?.revision ?? 0;
    if (node.kind === 'union') {
      // A branch that gains a row can fail on it, and take its other rows with it.
      const wasLost = ({ node: branch }: Edge): boolean => {
        const past = branch.body === node.body && history.actors.get(`${parentPath(path)}/${branch.name}`);
        return !!past && !past.superseded && past.finished?.value === undefined;
      };
      return !node.handler && edgesOf(node.input).every((edge) => wasLost(edge) || !isNew(edge, since, 'branch'));
    }
    if (!rowWiseKinds.has(node.kind) || node.options.type === 'left' || mayUndoUnits(node, isNew, since)) return false;
    const mayChange = (part: ActorHistory): boolean =>
      (touched.has(part.path) || part.hasRestarted) && (part.superseded !== undefined || !part.finished?.failed);
    return node.handler !== undefined || !children.some(mayChange);
  }

  function visitInside(node: Node, past: ActorHistory, isNew: Changed, isInputNew: IsNew): void {
    const since = past.finished?.revision ?? 0;
    if (node.kind === 'loop') visitRounds(node, past, isNew, isInputNew);
    else if (node.bodies.length > 0) {
      const isVisited = (body: Body): boolean =>
        body.nodes.some((inner) => history.actors.has(`${past.path}/${inner.name}`));
      const keepsFallback =
        node.kind === 'timein' &&
        past.detail.gaveUp &&
        !isInUndone(past.path) &&
        !node.bodies[0]?.imports.some((edge) => isNew(edge, since));
      const keepsSide = node.kind === 'when' && !isInputNew(since);
      for (const body of node.bodies.slice(keepsFallback ? 1 : 0))
        if (!keepsSide || isVisited(body)) visitBody(body, past.path, () => false, isNew);
    } else if (node.kind === 'call') visitCallee(past, isInputNew);
    else {
      for (const unit of past.children) {
        if (replayed.has(unit.path)) add(unit.path, 'replay');
        const mayRun = !unit.finished || unit.hasRestarted || touched.has(unit.path);
        // A part that is undone has its rows run again in another, steps and all.
        const isUndone = mayUndoUnits(node, isNew, Math.max(since, unit.revision));
        if (isUndone) undone.add(unit.path);
        if (unit.detail.span && (mayRun || isUndone)) visitCallee(unit, () => isUndone);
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
    if (callee)
      visitBody(
        callee.body,
        path,
        (since, reading) => isInputNew(since, reading) || (request.hasEdit && replayed.has(path)),
      );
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

/** The units of a fan-out stand while their rows are all there, and the inputs that go whole to each stay the same. */
function mayUndoUnits({ input, options }: Node, isNew: Changed, since: number): boolean {
  if (!input || 'node' in input) return edgesOf(input).some((edge) => isNew(edge, since, 'oldRows'));
  return [...input].some(([name, edge]) => isNew(edge, since, name === options.by ? 'oldRows' : 'value'));
}

function hasPartsLeft({ detail: { progress }, children }: ActorHistory): boolean {
  return !progress || progress.done < progress.total || children.some((part) => part.detail.span && !part.finished);
}

/** Whether a new node may repeat, under other idempotency keys, the work of one of its kind that the code no longer has. */
function mayBeRenamed({ kind, key, body }: Node, parent: ActorHistory | undefined): boolean {
  if (harmlessKinds.has(kind)) return false;
  const isGone = ({ path }: ActorHistory): boolean => !body.graph.nodes.has(`${parentPath(key)}/${lastName(path)}`);
  return !!parent?.children.some((actor) => actor.kind === kind && isGone(actor) && hasSucceededInPart(actor));
}

function hasSucceededInPart({ finished, children }: ActorHistory): boolean {
  return (!!finished && !finished.failed) || children.some(hasSucceededInPart);
}

function hasSideEffect(node: Node): boolean {
  return node.kind === 'step' || node.kind === 'source' || node.options.async === true;
}
