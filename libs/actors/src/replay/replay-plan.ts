import { edgesOf, type Body, type Node, type Registry } from '@spillway/graph';
import { lastName, parentPath, pathPattern, pathsDownTo } from '@spillway/history';
import type { ActorHistory, PlannedWork, RunHistory } from '@spillway/history';
import { rulesOf } from '../nodes/index.ts';
import { toleratesMissingInputs } from '../rules/failure.ts';
import { keepsInputRows, type EdgeMayChange, type Forecast, type InputMayChange } from '../rules/forecast.ts';
import { dependenciesOf, reuseOf } from '../rules/reuse.ts';
import { hasChanged } from './finish-changes.ts';

export interface ReplayRequest {
  readonly letters: readonly number[];
  /** Those of them that are given a new input. */
  readonly edited: readonly number[];
  readonly rerunSteps: boolean;
}

/** What the replay does to a node's output. */
type Output =
  | 'unchanged'
  /** It may gain rows, and keeps those that it had. */
  | 'extended'
  | 'changed'
  /** It stays failed or cancelled. */
  | 'lost'
  /** It was cancelled, and gives again what it gave before that. */
  | 'restored';

/** What the replay does with one node. */
interface Verdict {
  readonly action?: PlannedWork['action'] | undefined;
  /** Set if the node does not run, so that nothing inside it does either. */
  readonly keeps?: Output;
}

/**
 * What replaying the letters would do, supposing that each heals. Like parts and rounds are listed once, under a `*`.
 * It errs towards listing too much, since its `refuse` is what keeps a side effect from being repeated.
 */
export function planReplay(history: RunHistory, registry: Registry, request: ReplayRequest): PlannedWork[] {
  return new Planner(history, registry, request).plan();
}

/** Walks the pipeline in the order of a run, and keeps track of which outputs may change. */
class Planner {
  /** The paths of the letters that are replayed, and those with all the paths around them. */
  private readonly replayed: ReadonlySet<string>;
  private readonly aroundReplayed: ReadonlySet<string>;
  private readonly edited: ReadonlySet<string>;
  /** Units whose rows may run again in a new unit, where no step has a result to keep. */
  private readonly replacedUnits = new Set<string>();
  private readonly planned = new Map<string, PlannedWork>();

  constructor(
    private readonly history: RunHistory,
    private readonly registry: Registry,
    private readonly request: ReplayRequest,
  ) {
    const pathOf = (letter: number): string => history.letters.entryOf(letter)?.path ?? '';
    this.replayed = new Set(request.letters.map(pathOf));
    this.edited = new Set(request.edited.map(pathOf));
    this.aroundReplayed = new Set([...this.replayed].flatMap(pathsDownTo));
  }

  plan(): PlannedWork[] {
    const { pipeline } = this.history;
    const graph = this.registry.find(pipeline);
    if (this.replayed.has(pipeline)) this.add(pipeline, 'replay');
    if (graph) this.planBody(graph.body, pipeline, () => this.isEdited(pipeline));
    return [...this.planned.values()];
  }

  /** Returns which of the body's nodes, and of those outside it, may give something new. */
  private planBody(body: Body, path: string, entry: InputMayChange, outside?: EdgeMayChange): EdgeMayChange {
    const outputs = new Map<Node, Output>();
    const mayChange: EdgeMayChange = (edge, since, reading = 'value') => {
      const { node } = edge;
      if (node.body !== body) return outside?.(edge, since, reading) ?? false;
      if (node.kind === 'entry') return reading !== 'losses' && entry(since, reading);
      const output = outputs.get(node);
      if (output === 'changed' || (output === 'extended' && reading !== 'oldRows')) return true;
      if (output === 'restored' && (reading === 'branch' || reading === 'losses')) return true;
      return hasChanged(this.history.actors.get(`${path}/${node.name}`), edge, reading, since);
    };
    for (const node of body.nodes) {
      if (node.kind === 'entry') continue;
      const needsLost = node.needs.some((edge) => outputs.get(edge.node) === 'lost');
      const isCancelled = needsLost && !toleratesMissingInputs(rulesOf(node.kind));
      outputs.set(node, isCancelled ? 'lost' : this.planNode(node, `${path}/${node.name}`, mayChange));
    }
    return mayChange;
  }

  private planNode(node: Node, path: string, mayChange: EdgeMayChange): Output {
    const { action, keeps } = this.decide(node, path, mayChange);
    if (action) this.add(path, action);
    if (keeps) return keeps;

    const past = this.history.actors.get(path);
    if (!past) return 'changed';
    const forecast = this.forecastFor(node, past, mayChange);
    this.planInside(forecast);
    if (isRewired(node, past) || this.isEdited(path)) return 'changed';
    return rulesOf(node.kind).onlyAddsRows?.(forecast) ? 'extended' : 'changed';
  }

  /** The first case that fits decides. */
  private decide(node: Node, path: string, mayChange: EdgeMayChange): Verdict {
    const rules = rulesOf(node.kind);
    const past = this.history.actors.get(path);
    if (this.replayed.has(path)) return { action: 'replay' };
    if (!past) return { action: this.mayRepeatRenamedNode(node, path) ? 'refuse' : 'run' };

    const { finished } = past;
    const isStale = this.isStale(node, past, mayChange);
    if (!finished) return past.state === 'skipped' && !isStale ? { keeps: 'unchanged' } : { action: 'run' };

    // The actor will ask the same. One that has `stillFailed` is planned as if it ran, since it may be skipped instead.
    const revision = {
      number: this.history.revision + 1,
      replaysInside: this.aroundReplayed.has(path),
      readsTheSame: () => !isStale,
    };
    const reuse = this.startsAfresh(path) ? undefined : reuseOf(rules, node, past, revision);
    if (reuse === 'unchanged' && finished.failed && finished.value === undefined) return { keeps: 'lost' };
    if (reuse === 'unchanged') return { keeps: past.state === 'cancelled' ? 'restored' : 'unchanged' };
    if (reuse === 'skipped') return { action: 'skip', keeps: past.state === finished.state ? 'unchanged' : 'restored' };

    if (isStale && rules.sideEffects(node) === 'own' && hasDoneItsWork(past))
      return { action: this.mayRepeat(node) ? 'rerun' : 'refuse' };
    if (isStale && node.bodies.length === 0) return { action: past.children.length > 0 ? 'update' : 'rerun' };
    return { action: rules.hasWorkLeft?.(past) ? 'update' : undefined };
  }

  /** Whether its history may no longer fit what it will read. */
  private isStale(node: Node, past: ActorHistory, mayChange: EdgeMayChange): boolean {
    if (past.hasRestarted || isRewired(node, past) || this.startsAfresh(past.path)) return true;
    const { hasInput, edges, reading } = dependenciesOf(rulesOf(node.kind), node);
    const since = past.finished?.revision ?? past.revision;
    return [...(hasInput ? edgesOf(node.input) : []), ...edges].some((edge) => mayChange(edge, since, reading));
  }

  private planInside(forecast: Forecast): void {
    const { node, past, inputMayChange, mayChange } = forecast;
    const rules = rulesOf(node.kind);
    const planBody = (body: Body, path: string, entry: InputMayChange): EdgeMayChange =>
      this.planBody(body, path, entry, mayChange);
    if (rules.planBodies) rules.planBodies(forecast, planBody);
    else for (const body of node.bodies) planBody(body, past.path, inputMayChange);
    if (rules.units) for (const unit of past.children) this.planUnit(unit, forecast);
    this.planCallee(past, inputMayChange);
  }

  private planUnit(unit: ActorHistory, fanOut: Forecast): void {
    if (this.replayed.has(unit.path)) this.add(unit.path, 'replay');
    const isReplaced = !keepsInputRows(fanOut, Math.max(fanOut.since, unit.revision));
    if (isReplaced) this.replacedUnits.add(unit.path);
    const mayRun = isReplaced || !unit.finished || unit.hasRestarted || this.aroundReplayed.has(unit.path);
    if (unit.detail.span && mayRun) this.planCallee(unit, () => isReplaced || this.isEdited(unit.path));
  }

  /** For an actor that has run another pipeline inside itself. */
  private planCallee({ path, detail, children }: ActorHistory, entry: InputMayChange): void {
    const callee = detail.callee !== undefined && children.length > 0 && this.registry.find(detail.callee);
    if (callee) this.planBody(callee.body, path, entry);
  }

  private forecastFor(node: Node, past: ActorHistory, mayChange: EdgeMayChange): Forecast {
    return {
      node,
      past,
      // Rows may have flowed from a node that never finished.
      since: past.finished?.revision ?? (rulesOf(node.kind).units ? 1 : 0),
      startsAfresh: this.startsAfresh(past.path),
      inputMayChange: (since, reading) =>
        this.isEdited(past.path) || edgesOf(node.input).some((edge) => mayChange(edge, since, reading)),
      mayChange,
      replaysInside: (path) => this.aroundReplayed.has(path),
      historyAt: (path) => this.history.actors.get(path),
    };
  }

  /** Whether a new node may repeat, under other idempotency keys, the work of one of its kind that the code no longer has. */
  private mayRepeatRenamedNode(node: Node, path: string): boolean {
    if (rulesOf(node.kind).sideEffects(node) === 'none' || this.mayRepeat(node)) return false;
    const isGone = (actor: ActorHistory): boolean =>
      !node.body.graph.nodes.has(`${parentPath(node.key)}/${lastName(actor.path)}`);
    const siblings = this.history.actors.get(parentPath(path))?.children ?? [];
    return siblings.some((actor) => actor.kind === node.kind && isGone(actor) && hasSucceededInPart(actor));
  }

  /** Whether the node or the request allows a side effect to happen again. */
  private mayRepeat(node: Node): boolean {
    return node.options.onReplay === 'rerun' || this.request.rerunSteps;
  }

  private isEdited(path: string): boolean {
    return this.edited.has(path);
  }

  private startsAfresh(path: string): boolean {
    return this.replacedUnits.size > 0 && pathsDownTo(path).some((outer) => this.replacedUnits.has(outer));
  }

  private add(path: string, action: PlannedWork['action']): void {
    const work = { path: action === 'replay' && this.replayed.size <= 100 ? path : pathPattern(path), action };
    this.planned.set(`${action} ${work.path}`, work);
  }
}

/** Whether a deploy has given it other inputs since it finished. */
function isRewired(node: Node, { finished }: ActorHistory): boolean {
  return finished !== undefined && finished.shape !== node.shape;
}

/** One that lost its result has not, once a replay has begun to make up for that. */
function hasDoneItsWork({ finished, hasRestarted }: ActorHistory): boolean {
  return !finished?.failed && !(hasRestarted && finished?.losses);
}

function hasSucceededInPart({ finished, children }: ActorHistory): boolean {
  return (!!finished && !finished.failed) || children.some(hasSucceededInPart);
}
