import { dropsPartition, fewestBranches, fewestLookups, fewestPartitions } from '@spillway/actors';
import { ignoresBranches, isCatchable, skipsKey } from '@spillway/actors';
import { edgesOf, type Body, type Node } from '@spillway/graph';
import { quorum, type MinSuccess } from '@spillway/policy';
import { isFatal, type Failure, type LossKind } from '@spillway/protocol';
import { gapsIn, joined, unionsWith, type Gaps } from './branches.ts';
import type { Fate } from './explanation.ts';
import { timeinOver, type Scope, type Site } from './sites.ts';

export type Ending = Pick<Fate, 'status' | 'loss' | 'by' | 'fallsShort'>;

export interface Trouble {
  readonly failure: Failure;
  /** Whether it strikes every unit of each fan-out on its way, or one of many. */
  readonly isEverywhere: boolean;
}

/** Stands for as many units as any `minSuccess` short of 100% allows for. */
const many = 1e9;

export function absorbed(loss: LossKind, ...by: Site[]): Ending {
  return { status: 'degraded', loss, by: by.map(({ path }) => path), fallsShort: [] };
}

/** Offers a failure that a node's policy raises to everything that a run would offer it to, in the same order. */
export class Escalation {
  /** By the value of IGNORE_UNION_EXCEPTION. */
  private readonly gaps = [new Map<Body, Map<Node, Gaps>>(), new Map<Body, Map<Node, Gaps>>()] as const;

  /** One call of the site's handler has failed for good. */
  ofCall(site: Site, trouble: Trouble): Ending {
    const { node, options, settings } = site;
    const { kind } = node;
    if (kind === 'partition') return this.ofPart(site, trouble);
    if ((kind === 'join' || kind === 'vectorJoin') && skipsKey(options, settings, trouble.failure))
      return this.ofUnit(site, trouble, fewestLookups(options), absorbed('key', site));
    const capture = (kind === 'map' || kind === 'mapBatches') && this.captureOf(site, trouble.failure);
    return capture ? absorbed('captured', capture) : this.ofNode(site, trouble);
  }

  /** One partition has failed. */
  ofPart(site: Site, trouble: Trouble): Ending {
    const { options, settings } = site;
    if (dropsPartition(options, settings, trouble.failure))
      return this.ofUnit(site, trouble, fewestPartitions(options, true), absorbed('partition', site));
    const capture = this.captureOf(site, trouble.failure);
    return capture
      ? this.ofUnit(site, trouble, fewestPartitions(options, false), absorbed('captured', capture))
      : this.ofNode(site, trouble);
  }

  /** The whole node has failed. */
  ofNode(site: Site, trouble: Trouble): Ending {
    const { scope } = site;
    let gaps = this.gapsOf(site, trouble.failure);
    if (!gaps) return this.ofBody(scope, trouble);
    const short = new Set<Site>();
    for (;;) {
      const unions = unionsWith(gaps).map(([node, lost]) => ({ union: scope.sites.get(node) as Site, lost }));
      const standing = unions.filter(({ union }) => !short.has(union));
      const failing = standing.find(({ union, lost }) => isShort(union, lost))?.union;
      if (!failing) return after([...short], absorbed('branch', ...standing.map(({ union }) => union)));
      short.add(failing);
      const more = this.gapsOf(failing, trouble.failure);
      if (!more) return after([...short], this.ofBody(scope, tooFew(trouble)));
      gaps = joined([gaps, more]);
    }
  }

  private ofUnit(site: Site, trouble: Trouble, minSuccess: MinSuccess, survived: Ending): Ending {
    const succeeded = trouble.isEverywhere ? 0 : many - 1;
    return succeeded < quorum(minSuccess, many) ? after([site], this.ofNode(site, tooFew(trouble))) : survived;
  }

  private ofBody(scope: Scope, trouble: Trouble): Ending {
    const { owner } = scope;
    if (!owner) return { status: 'failed', by: [], fallsShort: [] };
    if (timeinOver(scope) && !isFatal(trouble.failure)) return absorbed('fallback', owner);
    if (catches(owner, trouble.failure))
      return owner.options.exitOnError
        ? { status: 'failed', by: [owner.path], fallsShort: [] }
        : absorbed('captured', owner);
    return owner.node.kind === 'partition' ? this.ofPart(owner, trouble) : this.ofNode(owner, trouble);
  }

  /** The capture that lets the site go on without a row or a partition, unless something nearer would take the failure. */
  private captureOf(site: Site, failure: Failure): Site | undefined {
    const { owner } = site.scope;
    if (!owner || this.gapsOf(site, failure) || (timeinOver(site.scope) && !isFatal(failure))) return undefined;
    if (catches(owner, failure)) return owner.options.exitOnError ? undefined : owner;
    const isDropped = owner.node.kind === 'partition' && dropsPartition(owner.options, owner.settings, failure);
    return isDropped ? undefined : this.captureOf(owner, failure);
  }

  private gapsOf({ node, settings }: Site, failure: Failure): Gaps | undefined {
    if (isFatal(failure)) return undefined;
    const known = this.gaps[settings.IGNORE_UNION_EXCEPTION ? 1 : 0];
    const gaps = known.get(node.body) ?? gapsIn(node.body, (union) => ignoresBranches(union.options, settings));
    known.set(node.body, gaps);
    return gaps.get(node);
  }
}

function catches({ node }: Site, failure: Failure): boolean {
  return node.kind === 'capture' && isCatchable(failure);
}

function isShort({ node, options }: Site, lost: number): boolean {
  const { input } = node;
  const total = input && 'size' in input ? input.size : edgesOf(input).length;
  return total - lost < quorum(fewestBranches(options), total);
}

/** The failure of a node with too few survivors has the kind of its causes, but is no timeout that the runtime imposed. */
function tooFew(trouble: Trouble): Trouble {
  return { ...trouble, failure: { ...trouble.failure, imposed: false } };
}

function after(short: readonly Site[], ending: Ending): Ending {
  return { ...ending, fallsShort: [...short.map(({ path }) => path), ...ending.fallsShort] };
}
