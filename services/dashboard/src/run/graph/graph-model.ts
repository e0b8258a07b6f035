import { isInside, lastName } from '@spillway/history';
import type { ActorKind, ActorView, NodeInfo, PipelineInfo } from 'spillway';
import { isTroubled, unitsOf } from '../actors.ts';

/** A node of a pipeline, with its actor in one run if it has started. */
export interface GraphNode {
  readonly path: string;
  readonly name: string;
  readonly kind: ActorKind;
  readonly side?: string;
  readonly actor?: ActorView;
  /** The round or partition whose nodes `body` shows. */
  readonly unit?: ActorView;
  /** The names of the nodes beside it that it, or anything in it, reads. */
  readonly reads: readonly string[];
  readonly body: readonly GraphNode[];
}

/** The nodes of a pipeline that lie directly under `key`. */
interface Scope {
  readonly pipeline: PipelineInfo | undefined;
  readonly key: string;
}

function readsOf(node: NodeInfo, all: readonly NodeInfo[], siblings: readonly NodeInfo[]): string[] {
  const keys = all.filter(({ key }) => isInside(key, node.key)).flatMap(({ reads }) => reads);
  return siblings
    .filter((other) => other !== node && keys.some((key) => isInside(key, other.key)))
    .map(({ name }) => name);
}

function unitToShow(actor: ActorView, selectedPath: string): ActorView | undefined {
  const units = unitsOf(actor).filter(({ children }) => children.length > 0);
  return units.find(({ path }) => isInside(selectedPath, path)) ?? units.find(isTroubled) ?? units.at(-1);
}

/** Lays a run's actors over its pipeline's graph. An actor that the graph lacks, as after a deploy, is shown without edges. */
export function graphOf(run: ActorView, pipelines: readonly PipelineInfo[], selectedPath: string): GraphNode[] {
  const scopeOf = (name: string): Scope => ({ pipeline: pipelines.find((each) => each.name === name), key: name });

  function bodyOf({ pipeline, key }: Scope, parentPath: string, actors: readonly ActorView[]): GraphNode[] {
    const all = pipeline?.nodes ?? [];
    const declared = all.filter(({ container = pipeline?.name }) => container === key);
    const started = new Map(actors.map((actor) => [lastName(actor.path), actor]));
    const names = new Set([...declared.map(({ name }) => name), ...started.keys()]);

    return Array.from(names, (name) => {
      const info = declared.find((each) => each.name === name);
      const actor = started.get(name);
      const path = `${parentPath}/${name}`;
      const unit = actor && unitToShow(actor, selectedPath);
      const inside = unit?.children ?? (actor && unitsOf(actor).length === 0 ? actor.children : []);
      // A callee is opened only once it runs, which also bounds this recursion.
      const scope = info?.callee && inside.length > 0 ? scopeOf(info.callee) : { pipeline, key: `${key}/${name}` };
      return {
        path,
        name,
        kind: actor?.kind ?? info?.kind ?? 'step',
        side: info?.side,
        actor,
        unit,
        reads: info ? readsOf(info, all, declared) : [],
        body: bodyOf(scope, unit?.path ?? path, inside),
      };
    });
  }

  return bodyOf(scopeOf(run.path), run.path, run.children);
}
