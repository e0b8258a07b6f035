import { isTakenAsBranch, rulesOf, shortfallOf, takerOf } from '@spillway/actors';
import { edgesOf, type Body, type Edge, type Node } from '@spillway/graph';
import type { Settings } from '@spillway/policy';
import { isFatal } from '@spillway/base';
import {
  absorbed,
  cutShort,
  failing,
  outlasts,
  tooFew,
  type Casualty,
  type Course,
  type RaisedFailure,
} from './course.ts';
import { junctionsOf } from './junctions.ts';
import { isInReserve, lateAt } from './reserves.ts';
import type { PlacedNode } from '../placed.ts';
import { overrun } from '../supposed.ts';

/** A failure, at the node that had it and at those that it cancels. */
interface Lost {
  readonly placed: PlacedNode;
  readonly ms: number;
  readonly raised: RaisedFailure;
  /** Set if a union takes it. */
  readonly absorbedUnder: Settings | undefined;
}

/** How a node that the failure or the delay reaches ends. All others succeed at 0. */
interface End {
  readonly ms: number;
  readonly lost?: Lost | undefined;
}

/** What becomes of the body that `origin` is in, given what has become of `origin`. */
export function throughBody(origin: PlacedNode, course: Course): Course {
  return new Spread(origin, course).follow();
}

/** Follows a delay or a failure from one node to the others of its body, as a durable run would. */
class Spread {
  private readonly ends = new Map<Node, End>();
  private readonly failures: Lost[] = [];
  private readonly casualties: Casualty[] = [];
  /** Those that go on without a branch. */
  private readonly unions: PlacedNode[] = [];

  constructor(
    private readonly origin: PlacedNode,
    private readonly course: Course,
  ) {}

  follow(): Course {
    const { origin, course, ends } = this;
    const { nodes, next } = junctionsOf(origin.parent);
    const settle = (node: Node, end: End): void => {
      ends.set(node, end);
      for (const user of next.get(node) ?? []) ends.set(user, both(ends.get(user), end));
    };
    settle(origin.node, course.raised ? this.fail(origin, course.ms, course.raised) : { ms: course.ms });
    for (const placed of nodes) {
      const { node } = placed;
      const isReached = node.uses.some((edge) => ends.has(edge.node));
      const end = ends.get(node) ?? (isReached ? this.run(placed) : undefined);
      if (end && node !== origin.node) settle(node, end);
    }
    return this.conclusion();
  }

  private run(placed: PlacedNode): End {
    const { node, rules } = placed;
    if (rules.readsLosses) return { ms: this.course.ms };
    const start = node.needs.reduce<End>((end, edge) => both(end, this.asNeededBy(placed, edge.node)), { ms: 0 });
    if (start.lost) return start;
    if (rules.takesBranch) return this.unite(placed, start.ms);
    const ready = this.waitForSide(placed, start.ms);
    const endsAt = start.ms + placed.deadlineMs;
    if (outlasts(ready, endsAt)) {
      this.casualties.push({ placed, ms: endsAt, as: 'overdue' });
      return this.fail(placed, endsAt, { failure: overrun });
    }
    for (const late of lateAt(placed, ready.ms))
      if (late === placed || !ready.lost) this.casualties.push({ placed: late, ms: ready.ms, as: 'overdue' });
    return ready;
  }

  /** A union does not miss a branch that it can do without. */
  private asNeededBy(user: PlacedNode, node: Node): End {
    const end = this.ends.get(node) ?? { ms: 0 };
    const settings = end.lost?.absorbedUnder;
    return settings && user.rules.takesBranch?.(user.node, node, settings) ? { ms: end.ms } : end;
  }

  private unite(placed: PlacedNode, ms: number): End {
    const branches = edgesOf(placed.node.input);
    const lost = branches.flatMap(({ node }) => this.ends.get(node)?.lost ?? []);
    if (!lost[0]) return { ms };
    if (
      !shortfallOf(placed.rules, placed.options, { total: branches.length, succeeded: branches.length - lost.length })
    ) {
      this.unions.push(placed);
      return { ms };
    }
    this.casualties.push({ placed, ms, as: 'short' });
    return this.fail(placed, ms, tooFew(lost[0].raised));
  }

  /** A timein or a choice is under way, and its limits run, while it waits for what one of its sides reads. */
  private waitForSide(placed: PlacedNode, ms: number): End {
    const { bodies } = placed.node;
    if (!placed.rules.primaryLimits) {
      const side = bodies.find(({ imports }) => imports.some(({ node }) => this.ends.has(node)));
      return this.waitFor(side?.imports ?? [], ms);
    }
    const [primary, fallback] = bodies as [Body, Body];
    const ready = this.waitFor(primary.imports, ms);
    return !ready.lost && isInReserve(placed, ready.ms) ? this.waitFor(fallback.imports, ready.ms) : ready;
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

  private fail(placed: PlacedNode, ms: number, raised: RaisedFailure): End {
    const isAbsorbed = !raised.exitsBy && isTakenAsBranch(rulesOf, placed, raised.failure);
    const lost = { placed, ms, raised, absorbedUnder: isAbsorbed ? placed.settings : undefined };
    if (!isAbsorbed) this.failures.push(lost);
    return { ms, lost };
  }

  private conclusion(): Course {
    const { origin, course } = this;
    // A timer that runs out just as the origin ends is heard first.
    const isTimer = (lost: Lost): boolean => lost.placed !== origin && lost.raised.failure === overrun;
    const failures = this.failures.toSorted((a, b) => a.ms - b.ms || Number(isTimer(b)) - Number(isTimer(a)));
    const last = failures.find(stopsAtOnce);
    const isCut = last && (isTimer(last) || last.ms < course.ms);
    const before = isCut ? cutShort(course, last.ms, last.placed.path) : course;
    const casualties = [...before.casualties, ...this.casualties.filter(({ ms }) => ms <= before.ms)];
    const raised = last?.raised.exitsBy ? last.raised : failures[0]?.raised;
    if (raised) return failing({ ...before, casualties }, raised);
    return course.raised ? absorbed({ ...course, casualties }, 'branch', ...this.unions) : { ...course, casualties };
  }
}

/** The end of a node that waits for both. A loss that no union takes comes first. */
function both(a: End | undefined, b: End): End {
  if (!a) return b;
  return { ms: Math.max(a.ms, b.ms), lost: a.lost && (!a.lost.absorbedUnder || !b.lost) ? a.lost : b.lost };
}

/** Otherwise the rest of the body is left to finish, for a replay to use. */
function stopsAtOnce({ placed, raised: { failure, exitsBy } }: Lost): boolean {
  return exitsBy !== undefined || isFatal(failure) || takerOf(rulesOf, placed, failure) !== undefined;
}
