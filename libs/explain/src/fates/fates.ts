import { isDeepStrictEqual } from 'node:util';
import { defined, type Failure, type FailureKind } from '@spillway/base';
import { attemptsUnder } from '../attempts.ts';
import { checkOf, mayHang, someTime } from '../configure.ts';
import { cutShort, failing, outlasts, type Casualty, type Course } from './course.ts';
import { Escalation } from './escalation.ts';
import type { Fate, NodeExplanation } from '../explanation.ts';
import type { PlacedNode } from '../placed.ts';
import { overrun, thrown, timedOut } from '../supposed.ts';

/** Works out what becomes of a failure or a timeout at each node of one pipeline. */
export class Fates {
  constructor(
    private readonly pipeline: string,
    private readonly kind: FailureKind,
    private readonly deadlineMs: number,
  ) {}

  at(placed: PlacedNode): Pick<NodeExplanation, 'fails' | 'allFail' | 'timesOut'> {
    const { node, options, isFolded, unknown } = placed;
    const failure = thrown(checkOf(node)?.failsAs ?? this.kind);
    if (options.async)
      return { fails: { kind: this.kind, retries: 0, afterMs: 0, status: 'succeeded', by: [], fallsShort: [] } };
    if (!node.handler && !isFolded && !unknown.includes('pipeline')) return {};
    const fails = this.of(placed, failure, 0, false);
    const allFail = this.of(placed, failure, 0, true);
    return {
      fails,
      allFail: isDeepStrictEqual(fails, allFail) ? undefined : allFail,
      timesOut: mayHang(node) ? this.of(placed, timedOut, placed.timeoutMs, false) : undefined,
    };
  }

  private of(placed: PlacedNode, given: Failure, callMs: number, isEverywhere: boolean): Fate {
    const attempts = attemptsUnder(placed.options, given, callMs, Infinity);
    const course = this.withinDeadline(new Escalation(isEverywhere).ofRun(placed, attempts));
    const { ms, cutShortBy } = course;
    const { retries } = cutShortBy === undefined ? attempts : attemptsUnder(placed.options, given, callMs, ms);
    const overdue = pathsOf(course, 'overdue');
    return defined({
      kind: given.kind,
      retries,
      afterMs: ms < someTime ? ms : undefined,
      cutShortBy,
      ...endOf(course),
      fallsShort: pathsOf(course, 'short'),
      overdue: overdue.length > 0 ? overdue : undefined,
    });
  }

  private withinDeadline(course: Course): Course {
    const { deadlineMs, pipeline } = this;
    return outlasts(course, deadlineMs)
      ? failing(cutShort(course, deadlineMs, pipeline), { failure: overrun })
      : course;
  }
}

function endOf({ ms, raised, absorbed }: Course): Pick<Fate, 'status' | 'loss' | 'by'> {
  if (ms === Infinity) return { status: 'hangs', by: [] };
  if (absorbed) return { status: 'degraded', loss: absorbed.loss, by: absorbed.by.map(({ path }) => path) };
  return { status: 'failed', by: raised?.exitsBy ? [raised.exitsBy.path] : [] };
}

function pathsOf({ casualties }: Course, as: Casualty['as']): string[] {
  return [...new Set(casualties.filter((one) => one.as === as && one.ms < Infinity).map(({ placed }) => placed.path))];
}
