import { fateOfUnit, rulesOf, shortfallOf } from '@spillway/actors';
import type { Failure } from '@spillway/base';
import { decisionOn, type Attempts } from '../attempts.ts';
import { absorbed, costing, cutShort, failing, outlasts, tooFew, type Course, type RaisedFailure } from './course.ts';
import { lateIn } from './reserves.ts';
import type { PlacedBody, PlacedNode } from '../placed.ts';
import { throughBody } from './spread.ts';
import { overrun } from '../supposed.ts';

const lossKinds = { ignore: 'ignored', log: 'logged', deadLetter: 'deadLetter' } as const;

/** Stands for as many units as any `minSuccess` short of 100% allows for. */
const many = 1e9;

/** Offers a failure to everything that a run would offer it to, in the same order, and holds it to each time limit on the way. */
export class Escalation {
  /** `isEverywhere`: whether it strikes every unit of each fan-out on its way, or one of many. */
  constructor(private readonly isEverywhere: boolean) {}

  /** What becomes of the pipeline's body, given what the node's policy makes of one call. */
  ofRun(start: PlacedNode, { ms, failure, decision }: Attempts): Course {
    const unharmed: Course = { ms, casualties: [] };
    let course = decision ? this.decided(start, unharmed, decision, failure) : unharmed;
    for (let placed = start; ;) {
      course = throughBody(placed, this.withinDeadline(placed, course));
      const { parent } = placed;
      if (!parent.owner) return course;
      course = this.ofBody(parent, parent.owner, course);
      placed = parent.owner;
    }
  }

  private withinDeadline(placed: PlacedNode, course: Course): Course {
    if (!outlasts(course, placed.deadlineMs)) return course;
    const { decision, failure } = decisionOn(placed.options, overrun);
    const cut = cutShort(course, placed.deadlineMs, placed.path);
    return this.decided(placed, cut, decision.kind === 'retry' ? 'raise' : decision.kind, failure);
  }

  /** The node's policy has done with one call. */
  private decided(
    placed: PlacedNode,
    course: Course,
    decision: NonNullable<Attempts['decision']>,
    failure: Failure,
  ): Course {
    const { rules, options } = placed;
    if (decision === 'raise')
      return rules.units ? this.ofUnit(placed, course, { failure }) : failing(course, { failure });
    if (rules.quorum?.of === 'rows' && shortfallOf(rules, options, this.survivors(true)))
      return failing(costing(course, 'short', [placed]), tooFew({ failure }));
    return absorbed(course, lossKinds[decision], placed);
  }

  /** One row, key or partition of a fan-out has failed. */
  private ofUnit(fanOut: PlacedNode, course: Course, raised: RaisedFailure): Course {
    const taker = fateOfUnit(rulesOf, fanOut, raised.failure);
    if (!taker) return failing(course, raised);
    const survivors = this.survivors(taker.by === fanOut);
    if (!shortfallOf(fanOut.rules, fanOut.options, survivors)) return absorbed(course, taker.as, taker.by);
    return failing(costing(course, 'short', [fanOut]), tooFew(raised));
  }

  private survivors(hasDropped: boolean): Parameters<typeof shortfallOf>[2] {
    return { total: many, succeeded: this.isEverywhere ? 0 : many - 1, hasDropped };
  }

  /** What the owner of a body makes of its end. */
  private ofBody(inner: PlacedBody, owner: PlacedNode, course: Course): Course {
    const { rules, options, timeinMs, path } = owner;
    const isLate = inner === owner.inner[0] && outlasts(course, timeinMs);
    if (isLate) return fallingBack(owner, cutShort(course, timeinMs, path));
    const { raised } = course;
    if (!raised) {
      const hasMoreRounds = (rules.rounds?.(options) ?? 1) > 1;
      return hasMoreRounds ? costing(course, 'overdue', lateIn(inner, course.ms)) : course;
    }
    if (raised.exitsBy) return course;
    if (rules.units) return this.ofUnit(owner, course, raised);
    const as = rules.takes?.(raised.failure, owner, inner.body);
    if (as === 'exit') return failing(course, { ...raised, exitsBy: owner });
    if (as === 'fallback') return fallingBack(owner, course);
    return as ? absorbed(course, as, owner) : course;
  }
}

/** The timeins in its fallback may have only their reserve left by then. */
function fallingBack(owner: PlacedNode, course: Course): Course {
  const late = owner.inner.slice(1).flatMap((fallback) => lateIn(fallback, course.ms));
  return costing(absorbed(course, 'fallback', owner), 'overdue', late);
}
