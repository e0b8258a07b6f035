import { isDeepStrictEqual } from 'node:util';
import { limitsIn, termsOf, type Breaker, type Graph, type LimitTerms } from '@spillway/graph';
import type { Clock, Logger } from '@spillway/base';
import type { Engine } from '@spillway/engine';
import { blankBreaker, type BreakerBook } from './breakers/breaker-book.ts';
import { blankLimit, limitInForce } from './limits/limit-book.ts';
import { Register, type RegisterTools } from './register.ts';
import { guardName } from './shared.ts';

/** The limits and breakers of each pipeline that has any, as the worker that last started with it has them. */
type Catalogue = ReadonlyMap<string, { readonly limits: LimitTerms[]; readonly breakers: Breaker[] }>;

export interface StoredGuards {
  readonly limits: readonly (LimitTerms & { readonly pausedUntil: number })[];
  readonly breakers: readonly (Breaker & BreakerBook)[];
}

function catalogueIn(tools: RegisterTools): Register<Catalogue> {
  return new Register<Catalogue>(tools, 'protection/keys', new Map());
}

function byKey<T extends { readonly key: string }>(all: readonly T[]): T[] {
  return [...new Map(all.map((each) => [each.key, { ...each }])).values()].sort((a, b) => (a.key < b.key ? -1 : 1));
}

/** Stores which keys there are, for processes that do not have the code. With none, it does nothing. */
export async function publishGuards(tools: RegisterTools, graphs: readonly Graph[]): Promise<void> {
  const own = graphs.map(({ name, nodes }) => {
    const options = [...nodes.values()].map((node) => node.options);
    const limits = byKey(options.flatMap(limitsIn).map(termsOf));
    const breakers = byKey(options.flatMap(({ breaker }) => breaker ?? []));
    return [name, limits.length + breakers.length > 0 ? { limits, breakers } : undefined] as const;
  });
  if (!own.some(([, guards]) => guards)) return;
  await catalogueIn(tools).update((stored) => {
    if (own.every(([name, guards]) => isDeepStrictEqual(stored.get(name), guards))) return stored;
    const next = new Map(stored);
    for (const [name, guards] of own) {
      next.delete(name);
      if (guards) next.set(name, guards);
    }
    return next;
  });
}

/** By key. */
export async function readGuards({ logs }: Engine, clock: Clock, logger: Logger): Promise<StoredGuards> {
  // Only a writer that meets a rival needs chance.
  const tools = { logs, clock, logger, random: (): number => 0 };
  const all = [...(await catalogueIn(tools).read()).value.values()];
  const limits = byKey(all.flatMap((guards) => guards.limits)).map(async (terms) => {
    const { key, hasCost } = terms;
    const { value } = await new Register(tools, guardName('rateLimit', key), blankLimit).read();
    return { key, hasCost, ...limitInForce(value, terms, clock.date()), pausedUntil: value.pausedUntil };
  });
  const breakers = byKey(all.flatMap((guards) => guards.breakers)).map(async (breaker) => {
    const { value } = await new Register(tools, guardName('breaker', breaker.key), blankBreaker).read();
    return { ...breaker, ...value };
  });
  const [readLimits, readBreakers] = await Promise.all([Promise.all(limits), Promise.all(breakers)]);
  return { limits: readLimits, breakers: readBreakers };
}
