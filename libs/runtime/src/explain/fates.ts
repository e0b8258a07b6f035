import { isDeepStrictEqual } from 'node:util';
import type { Failure, FailureKind } from '@spillway/protocol';
import { defined } from '../views.ts';
import { attemptsUnder, decisionOn, type Attempts } from './attempts.ts';
import { checkKind, mayHang, someTime } from './configure.ts';
import { absorbed, Escalation, type Ending } from './escalation.ts';
import type { Fate, NodeExplanation } from './explanation.ts';
import { timeinOver, type Site } from './sites.ts';
import { overrun, thrown, timedOut } from './supposed.ts';

const lossKinds = { ignore: 'ignored', log: 'logged', deadLetter: 'deadLetter' } as const;

/** The first timer that would end work at a site. */
interface Limit {
  readonly ms: number;
  /** Absent for the run's deadline. */
  readonly site?: Site;
  readonly isTimein?: boolean;
}

/** Works out what becomes of trouble at each site of one pipeline. */
export class Fates {
  private readonly escalation = new Escalation();

  constructor(
    private readonly pipeline: string,
    private readonly kind: FailureKind,
    private readonly deadlineMs: number,
  ) {}

  at(site: Site): Pick<NodeExplanation, 'fails' | 'allFail' | 'timesOut'> {
    const { node, options, isFolded, unknown } = site;
    const failure = thrown(checkKind(node) ?? this.kind);
    if (options.async)
      return { fails: { kind: this.kind, retries: 0, afterMs: 0, status: 'succeeded', by: [], fallsShort: [] } };
    if (!node.handler && !isFolded && !unknown.includes('pipeline')) return {};
    const fails = this.of(site, failure, 0, false);
    const allFail = this.of(site, failure, 0, true);
    return {
      fails,
      allFail: isDeepStrictEqual(fails, allFail) ? undefined : allFail,
      timesOut: mayHang(node) ? this.of(site, timedOut, site.timeoutMs, false) : undefined,
    };
  }

  private of(site: Site, given: Failure, callMs: number, isEverywhere: boolean): Fate {
    const limit = this.limitAt(site);
    const { retries, ms, failure, decision } = attemptsUnder(site.options, given, callMs, limit.ms);
    const isCutShort = !decision && ms < Infinity;
    const ending: Ending = decision
      ? this.decided(site, decision, failure, isEverywhere)
      : isCutShort
        ? this.expired(limit, isEverywhere)
        : { status: 'hangs', by: [], fallsShort: [] };
    return defined({
      kind: given.kind,
      retries,
      afterMs: ms < someTime ? ms : undefined,
      cutShortBy: isCutShort ? (limit.site?.path ?? this.pipeline) : undefined,
      ...ending,
    });
  }

  private decided(site: Site, decision: Attempts['decision'], failure: Failure, isEverywhere: boolean): Ending {
    if (decision && decision !== 'raise') return absorbed(lossKinds[decision], site);
    return this.escalation.ofCall(site, { failure, isEverywhere });
  }

  private expired({ site, isTimein }: Limit, isEverywhere: boolean): Ending {
    if (!site) return { status: 'failed', by: [], fallsShort: [] };
    if (isTimein) return absorbed('fallback', site);
    const { decision, failure } = decisionOn(site.options, overrun);
    return this.decided(site, decision.kind === 'retry' ? 'raise' : decision.kind, failure, isEverywhere);
  }

  /** Of two that run out together, the outer was set first. */
  private limitAt(start: Site): Limit {
    let first: Limit = { ms: Infinity };
    const consider = (limit: Limit): void => {
      if (limit.ms <= first.ms) first = limit;
    };
    for (let site: Site | undefined = start; site; site = site.scope.owner) {
      consider({ ms: site.deadlineMs, site });
      const timein = timeinOver(site.scope);
      if (timein) consider({ ms: timein.timeinMs, site: timein, isTimein: true });
    }
    consider({ ms: this.deadlineMs });
    return first;
  }
}
