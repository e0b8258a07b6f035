import type { Scope, Site } from './sites.ts';

/** Whether it is a timein that, ready at `ms`, has only its reserve left and so falls back at once. */
export function isInReserve({ reserveAtMs }: Site, ms: number): boolean {
  return reserveAtMs < Infinity && ms > 0 && ms >= reserveAtMs;
}

/** The timeins, at or inside the site, that fall back because it gets going as late as `ms`. */
export function lateAt(site: Site, ms: number): Site[] {
  if (site.node.kind !== 'timein') return site.inner.flatMap((scope) => lateIn(scope, ms));
  const [primary, fallback] = site.inner as [Scope, Scope];
  return isInReserve(site, ms) ? [site, ...lateIn(fallback, ms)] : lateIn(primary, ms);
}

export function lateIn({ sites }: Scope, ms: number): Site[] {
  return [...sites.values()].flatMap((site) => lateAt(site, ms));
}
