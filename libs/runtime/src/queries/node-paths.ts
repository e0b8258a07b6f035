import { rulesOf } from '@spillway/actors';
import { addTo } from '@spillway/base';
import { lastName } from '@spillway/history';
import { distance } from 'fastest-levenshtein';
import type { DescribedNode } from './pipeline-info.ts';

/** The nodes of each pipeline, by its name. */
export type Descriptions = ReadonlyMap<string, readonly DescribedNode[]>;

/** Pipelines that call one another many times over have more paths than are worth comparing. */
const mostCompared = 2000;
const mostOffered = 5;

export interface Found {
  /** From the pipeline's name on, with no `*`. */
  readonly path: string;
  /** Absent if the path is the whole pipeline. */
  readonly node?: DescribedNode | undefined;
}

/** The paths that the actors of a run can have, down through containers and calls. */
export class NodePaths {
  /** By the key of a container, or the name of a pipeline. */
  private readonly members = new Map<string, DescribedNode[]>();

  constructor(private readonly pipelines: Descriptions) {
    for (const [name, nodes] of pipelines) for (const node of nodes) addTo(this.members, node.container ?? name, node);
  }

  /** `given` may leave out the pipeline's name. */
  lookUp(pipeline: string, given: string): Found | undefined {
    const names = given.split('/');
    const whole = { path: pipeline };
    return (names[0] === pipeline ? this.follow(whole, names.slice(1)) : undefined) ?? this.follow(whole, names);
  }

  /** Whether this run calls any handler at or under it. */
  hasHandler(found: Found): boolean {
    const reached = new Set(found.node ? [found.node] : this.inside(found));
    for (const node of reached) {
      if (node.hasHandler) return true;
      for (const inner of this.inside({ path: '', node })) reached.add(inner);
    }
    return false;
  }

  /** A sentence with the paths of handlers that are most like `given`. */
  offer(pipelines: readonly string[], given: string): string {
    const wanted = given
      .slice(0, 200)
      .replace(/\/(\d+|\*)(?=\/|$)/g, '')
      .toLowerCase();
    const ranked = this.pathsIn(pipelines)
      .map((path) => {
        const text = path.toLowerCase();
        const whole = Math.min(distance(wanted, text), distance(wanted, text.slice(text.indexOf('/') + 1)));
        return { path, whole, name: distance(lastName(wanted), lastName(text)) };
      })
      .sort((a, b) => Math.min(a.whole, a.name) - Math.min(b.whole, b.name) || a.whole - b.whole);
    if (ranked.length === 0) return 'It has no handlers.';
    const near = ranked.filter(({ whole, name }) => Math.min(whole, name) <= 2);
    const listed = (near.length > 0 ? near : ranked).slice(0, mostOffered).map(({ path }) => path);
    return `The nearest ${listed.length > 1 ? 'are' : 'is'}: ${listed.join(', ')}.`;
  }

  private follow(from: Found, names: readonly string[], isNumbered = false): Found | undefined {
    const [name, ...rest] = names;
    if (name === undefined) return from;
    const path = `${from.path}/${name}`;
    for (const node of this.inside(from)) {
      const found = node.name === name && this.follow({ path, node }, rest);
      if (found) return found;
    }
    const first = from.node && firstNumberIn(from.node);
    if (first === undefined || isNumbered) return undefined;
    if (name === '*') return this.follow(from, rest, true);
    return /^(0|[1-9]\d*)$/.test(name) && Number(name) >= first
      ? this.follow({ ...from, path }, rest, true)
      : undefined;
  }

  private inside({ path, node }: Found): readonly DescribedNode[] {
    if (!node) return this.members.get(path) ?? [];
    if (node.hasHandler || node.isAsync) return [];
    if (!rulesOf(node.kind).runsPipeline) return this.members.get(node.key) ?? [];
    // One that is picked at run time can be any.
    const callees = node.callee === undefined ? [...this.pipelines.keys()] : [node.callee];
    return callees.flatMap((callee) => (node.key.startsWith(`${callee}/`) ? [] : (this.members.get(callee) ?? [])));
  }

  private pathsIn(pipelines: readonly string[]): string[] {
    const found = pipelines.map((path): Found => ({ path }));
    for (const outer of found) {
      if (found.length > mostCompared) break;
      for (const node of this.inside(outer)) found.push({ path: `${outer.path}/${node.name}`, node });
    }
    return found.flatMap((one) => (one.node && this.hasHandler(one) ? [one.path] : []));
  }
}

/** The number of its first unit or round. Undefined if it has neither. */
function firstNumberIn({ kind }: DescribedNode): number | undefined {
  const rules = rulesOf(kind);
  return rules.units ? 0 : rules.rounds && 1;
}
