import type { PlacedBody, PlacedNode } from '../placed.ts';

/** Whether it is a timein that, ready at `ms`, has only its reserve left and so falls back at once. */
export function isInReserve({ reserveAtMs }: PlacedNode, ms: number): boolean {
  return reserveAtMs < Infinity && ms > 0 && ms >= reserveAtMs;
}

/** The timeins, at or inside the node, that fall back because it gets going as late as `ms`. */
export function lateAt(placed: PlacedNode, ms: number): PlacedNode[] {
  if (!placed.rules.primaryLimits) return placed.inner.flatMap((body) => lateIn(body, ms));
  const [primary, fallback] = placed.inner as [PlacedBody, PlacedBody];
  return isInReserve(placed, ms) ? [placed, ...lateIn(fallback, ms)] : lateIn(primary, ms);
}

export function lateIn({ nodes }: PlacedBody, ms: number): PlacedNode[] {
  return [...nodes.values()].flatMap((placed) => lateAt(placed, ms));
}
