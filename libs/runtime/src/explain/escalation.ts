import { dropsPartition, fewestLookups, fewestPartitions, skipsKey } from '@spillway/actors';
import { quorum, type MinSuccess } from '@spillway/policy';
import type { Failure } from '@spillway/base';
import { absorberOf, ownerTakes } from './absorbers.ts';
import { decisionOn, type Attempts } from './attempts.ts';
import { absorbed, costing, cutShort, failing, outlasts, tooFew, type Course, type Trouble } from './course.ts';
import { lateIn } from './reserves.ts';
import { timeinOver, type Scope, type Site } from './sites.ts';
import { throughBody } from './spread.ts';
import { overrun } from './supposed.ts';

const lossKinds = { ignore: 'ignored', log: 'logged', deadLetter: 'deadLetter' } as const;

/** Stands for as many units as any `minSuccess` short of 100% allows for. */
const many = 1e9;

/** Offers trouble to everything that a run would offer it to, in the same order, and holds it to each time limit on the way. */
export class Escalation {
  /** `isEverywhere`: whether it strikes every unit of each fan-out on its way, or one of many. */
  constructor(private readonly isEverywhere: boolean) {}

  /** What becomes of the pipeline's body, given what the site's policy makes of one call. */
  ofRun(start: Site, { ms, failure, decision }: Attempts): Course {
    const unharmed: Course = { ms, casualties: [] };
    let course = decision ? this.decided(start, unharmed, decision, failure) : unharmed;
    for (let site = start; ;) {
      course = throughBody(site, this.withinDeadline(site, course));
      const { scope } = site;
      if (!scope.owner) return course;
      course = this.ofBody(scope, scope.owner, course);
      site = scope.owner;
    }
  }

  private withinDeadline(site: Site, course: Course): Course {
    if (!outlasts(course, site.deadlineMs)) return course;
    const { decision, failure } = decisionOn(site.options, overrun);
    const cut = cutShort(course, site.deadlineMs, site.path);
    return this.decided(site, cut, decision.kind === 'retry' ? 'raise' : decision.kind, failure);
  }

  /** The site's policy has done with one call. */
  private decided(site: Site, course: Course, decision: NonNullable<Attempts['decision']>, failure: Failure): Course {
    if (decision !== 'raise') return absorbed(course, lossKinds[decision], site);
    const { node, options, settings } = site;
    const { kind } = node;
    if (kind === 'partition') return this.ofPart(site, course, { failure });
    if ((kind === 'join' || kind === 'vectorJoin') && skipsKey(options, settings, failure))
      return this.ofUnit(site, absorbed(course, 'key', site), { failure }, fewestLookups(options));
    const capture = (kind === 'map' || kind === 'mapBatches') && captureOf(site, failure);
    return capture ? absorbed(course, 'captured', capture) : failing(course, { failure });
  }

  /** One partition has failed. */
  private ofPart(site: Site, course: Course, trouble: Trouble): Course {
    const { options, settings } = site;
    if (dropsPartition(options, settings, trouble.failure))
      return this.ofUnit(site, absorbed(course, 'partition', site), trouble, fewestPartitions(options, true));
    const capture = captureOf(site, trouble.failure);
    return capture
      ? this.ofUnit(site, absorbed(course, 'captured', capture), trouble, fewestPartitions(options, false))
      : failing(course, trouble);
  }

  private ofUnit(site: Site, survived: Course, trouble: Trouble, minSuccess: MinSuccess): Course {
    const succeeded = this.isEverywhere ? 0 : many - 1;
    if (succeeded >= quorum(minSuccess, many)) return survived;
    return failing(costing(survived, 'short', [site]), tooFew(trouble));
  }

  /** What the owner of a body makes of its end. */
  private ofBody(scope: Scope, owner: Site, course: Course): Course {
    const { node, options, timeinMs, path } = owner;
    if (timeinOver(scope) && outlasts(course, timeinMs)) return fallingBack(owner, cutShort(course, timeinMs, path));
    const { trouble } = course;
    if (!trouble) {
      const hasMoreRounds = node.kind === 'loop' && options.times !== 1;
      return hasMoreRounds ? costing(course, 'overdue', lateIn(scope, course.ms)) : course;
    }
    if (trouble.exitsBy) return course;
    if (node.kind === 'partition') return this.ofPart(owner, course, trouble);
    if (!ownerTakes(scope, trouble.failure)) return course;
    if (node.kind === 'timein') return fallingBack(owner, course);
    return options.exitOnError ? failing(course, { ...trouble, exitsBy: owner }) : absorbed(course, 'captured', owner);
  }
}

function fallingBack(timein: Site, course: Course): Course {
  return costing(absorbed(course, 'fallback', timein), 'overdue', lateIn(timein.inner[1] as Scope, course.ms));
}

/** The capture that lets the site go on without a row or a partition, unless something nearer would take the failure. */
function captureOf(site: Site, failure: Failure): Site | undefined {
  const absorber = absorberOf(site, failure);
  const isCapture = absorber !== 'union' && absorber?.node.kind === 'capture' && !absorber.options.exitOnError;
  return isCapture ? absorber : undefined;
}
