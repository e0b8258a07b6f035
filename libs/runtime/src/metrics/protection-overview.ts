import { defined } from '@spillway/base';
import { readGuards, type GuardLoads, type LimitState, type ProtectionEvent } from '@spillway/executor';
import type { Store } from '@spillway/journal';
import type { BreakerStatus, HedgeTotal, LimitStatus, Overview } from '../insight-api.ts';

/** How often each thing happened, by the key of the limit or breaker, or by the node that is hedged. */
export type ProtectionCounts = Partial<Record<ProtectionEvent, Map<string, number>>>;

export function addCount(counts: ProtectionCounts, event: ProtectionEvent, name: string, count = 1): void {
  const byName = (counts[event] ??= new Map<string, number>());
  byName.set(name, (byName.get(name) ?? 0) + count);
}

/** What workers have told: their counts in a stretch of time, and how each is doing now. */
export interface ProtectionActivity {
  readonly counts: ProtectionCounts;
  readonly loads: readonly GuardLoads[];
}

/** A limit is said to be in the first of these that any worker's side of it is in. */
const tellingStates: readonly LimitState[] = ['cutOff', 'throttling', 'flowing'];

function waitingIn(sides: readonly { readonly waiting: number }[]): number {
  return sides.reduce((total, { waiting }) => total + waiting, 0);
}

/** Pauses and breakers' states come from the store, since they hold while no worker has anything to tell. */
export async function readProtection(
  { engine, clock, logger }: Store,
  { counts, loads }: ProtectionActivity,
): Promise<Pick<Overview, 'limits' | 'breakers' | 'hedges'>> {
  const stored = await readGuards(engine, clock, logger);
  const count = (event: ProtectionEvent, name: string): number => counts[event]?.get(name) ?? 0;
  const limits = stored.limits.map((limit): LimitStatus => {
    const { key, perMinute, hasCost, pausedUntil } = limit;
    const sides = loads.flatMap((load) => load.limits.filter((side) => side.key === key));
    const told = tellingStates.find((state) => sides.some((side) => side.state === state)) ?? 'idle';
    const pause = pausedUntil > clock.date() && ({ state: 'paused', pausedUntil } as const);
    const terms = { key, perSecond: limit.perSecond ?? limit.perMinute / 60, perMinute, hasCost };
    const cost = hasCost && count('spent', key);
    return defined({
      ...terms,
      state: told,
      waiting: waitingIn(sides),
      calls: count('permitted', key),
      cost,
      ...pause,
    });
  });
  const breakers = stored.breakers.map(({ key, failures, resetMs, state, streak, probeAt }): BreakerStatus => {
    const waiting = waitingIn(loads.flatMap((load) => load.breakers.filter((side) => side.key === key)));
    const status = { key, failures, resetMs, state, streak, waiting, refused: count('refused', key) };
    return defined({ ...status, probeAt: state === 'open' ? probeAt : undefined });
  });
  const hedges = [...(counts.hedgeable ?? [])].map(([path, calls]): HedgeTotal => ({
    path,
    calls,
    hedged: count('hedged', path),
    won: count('hedgeWon', path),
  }));
  return { limits, breakers, hedges: hedges.sort((a, b) => a.path.localeCompare(b.path)) };
}
