import { fewestBranches, ignoresBranches } from '@spillway/actors';
import { edgesOf, isBranchOf, type Body, type Edge, type Node } from '@spillway/graph';
import { quorum, type Settings } from '@spillway/policy';
import { isFatal } from '@spillway/base';
import { absorberOf, unionTakes } from './absorbers.ts';
import { absorbed, cutShort, failing, outlasts, tooFew, type Casualty, type Course, type Trouble } from './course.ts';
import { junctionsOf } from './junctions.ts';
import { isInReserve, lateAt } from './reserves.ts';
import type { Site } from './sites.ts';
import { overrun } from './supposed.ts';

/** A failure, at the node that had it and at those that it cancels. */
interface Lost {
  readonly site: Site;
  readonly ms: number;
  readonly trouble: Trouble;
  /** Set if a union takes it. */
  readonly absorbedUnder: Settings | undefined;
}

/** How a node that the trouble reaches ends. All others succeed at 0. */
interface End {
  readonly ms: number;
  readonly lost?: Lost | undefined;
}

/** What becomes of the body that `origin` is in, given what has become of `origin`. */
export function throughBody(origin: Site, course: Course): Course {
  return new Spread(origin, course).follow();
}

/** Follows a delay or a failure from one node to the others of its body, as the body's `Scope` would in a durable run. */
class Spread {
  private readonly ends = new Map<Node, End>();
  private readonly failures: Lost[] = [];
  private readonly casualties: Casualty[] = [];
  /** Those that go on without a branch. */
  private readonly unions: Site[] = [];

  constructor(
    private readonly origin: Site,
    private readonly course: Course,
  ) {}

  follow(): Course {
    const { origin, course, ends } = this;
    const { sites, next } = junctionsOf(origin.scope);
    const settle = (node: Node, end: End): void => {
      ends.set(node, end);
      for (const user of next.get(node) ?? []) ends.set(user, both(ends.get(user), end));
    };
    settle(origin.node, course.trouble ? this.fail(origin, course.ms, course.trouble) : { ms: course.ms });
    for (const site of sites) {
      const { node } = site;
      const isReached = node.uses.some((edge) => ends.has(edge.node));
      const end = ends.get(node) ?? (isReached ? this.run(site) : undefined);
      if (end && node !== origin.node) settle(node, end);
    }
    return this.conclusion();
  }

  private run(site: Site): End {
    const { node } = site;
    if (node.kind === 'losses') return { ms: this.course.ms };
    const start = node.needs.reduce<End>((end, edge) => both(end, this.asNeededBy(node, edge.node)), { ms: 0 });
    if (start.lost) return start;
    if (node.kind === 'union') return this.unite(site, start.ms);
    const ready = this.waitForSide(site, start.ms);
    const endsAt = start.ms + site.deadlineMs;
    if (outlasts(ready, endsAt)) {
      this.casualties.push({ site, ms: endsAt, as: 'overdue' });
      return this.fail(site, endsAt, { failure: overrun });
    }
    for (const late of lateAt(site, ready.ms))
      if (late === site || !ready.lost) this.casualties.push({ site: late, ms: ready.ms, as: 'overdue' });
    return ready;
  }

  /** A union does not miss a branch that it can do without. */
  private asNeededBy(user: Node, node: Node): End {
    const end = this.ends.get(node) ?? { ms: 0 };
    const settings = end.lost?.absorbedUnder;
    return settings && isBranchOf(node, user) && ignoresBranches(user.options, settings) ? { ms: end.ms } : end;
  }

  private unite(site: Site, ms: number): End {
    const branches = edgesOf(site.node.input);
    const lost = branches.flatMap(({ node }) => this.ends.get(node)?.lost ?? []);
    if (!lost[0]) return { ms };
    if (branches.length - lost.length >= quorum(fewestBranches(site.options), branches.length)) {
      this.unions.push(site);
      return { ms };
    }
    this.casualties.push({ site, ms, as: 'short' });
    return this.fail(site, ms, tooFew(lost[0].trouble));
  }

  /** A timein or a choice is under way, and its limits run, while it waits for what one of its sides reads. */
  private waitForSide(site: Site, ms: number): End {
    const { kind, bodies } = site.node;
    if (kind !== 'timein') {
      const side = bodies.find(({ imports }) => imports.some(({ node }) => this.ends.has(node)));
      return this.waitFor(side?.imports ?? [], ms);
    }
    const [primary, fallback] = bodies as [Body, Body];
    const ready = this.waitFor(primary.imports, ms);
    return !ready.lost && isInReserve(site, ready.ms) ? this.waitFor(fallback.imports, ready.ms) : ready;
  }

  /** It waits for each in turn, and looks for a lost one whenever it wakes. */
  private waitFor(edges: readonly Edge[], from: number): End {
    const ends = edges.flatMap(({ node }) => this.ends.get(node) ?? []);
    let ms = from;
    for (const awaited of [{ ms }, ...ends]) {
      ms = Math.max(ms, awaited.ms);
      const lost = ends.find((end) => end.lost && end.ms <= ms)?.lost;
      if (lost) return { ms, lost };
    }
    return { ms };
  }

  private fail(site: Site, ms: number, trouble: Trouble): End {
    const isAbsorbed = !trouble.exitsBy && unionTakes(site, trouble.failure);
    const lost = { site, ms, trouble, absorbedUnder: isAbsorbed ? site.settings : undefined };
    if (!isAbsorbed) this.failures.push(lost);
    return { ms, lost };
  }

  private conclusion(): Course {
    const { origin, course } = this;
    // A timer that runs out just as the origin ends is heard first.
    const isTimer = (lost: Lost): boolean => lost.site !== origin && lost.trouble.failure === overrun;
    const failures = this.failures.toSorted((a, b) => a.ms - b.ms || Number(isTimer(b)) - Number(isTimer(a)));
    const last = failures.find(stopsAtOnce);
    const isCut = last && (isTimer(last) || last.ms < course.ms);
    const before = isCut ? cutShort(course, last.ms, last.site.path) : course;
    const casualties = [...before.casualties, ...this.casualties.filter(({ ms }) => ms <= before.ms)];
    const trouble = last?.trouble.exitsBy ? last.trouble : failures[0]?.trouble;
    if (trouble) return failing({ ...before, casualties }, trouble);
    return course.trouble ? absorbed({ ...course, casualties }, 'branch', ...this.unions) : { ...course, casualties };
  }
}

/** The end of a node that waits for both. A loss that no union takes comes first. */
function both(a: End | undefined, b: End): End {
  if (!a) return b;
  return { ms: Math.max(a.ms, b.ms), lost: a.lost && (!a.lost.absorbedUnder || !b.lost) ? a.lost : b.lost };
}

/** Otherwise the rest of the body is left to finish, for a replay to use. */
function stopsAtOnce({ site, trouble: { failure, exitsBy } }: Lost): boolean {
  return exitsBy !== undefined || isFatal(failure) || absorberOf(site, failure) !== undefined;
}
