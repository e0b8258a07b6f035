import { addTo } from '@spillway/base';
import { isFinalState, isInside, parentPath, pathPattern } from '@spillway/history';
import type { ActorEvent } from 'spillway';

/** What one actor did in one revision. */
export interface Lane {
  readonly path: string;
  /** Each state, and when it was left. A final state takes no time. */
  readonly spans: readonly (ActorEvent & { readonly until: number })[];
  readonly last: ActorEvent;
}

const mostLanes = 80;
const mostPlainAlike = 5;
const mostTroubledAlike = 8;

/** In tree order. Of many like partitions it keeps the first few, some that had a failure, and the selected one. */
export function lanesOf(
  events: readonly ActorEvent[],
  endAt: number,
  selectedPath: string,
): { lanes: Lane[]; hidden: number } {
  const byPath = new Map<string, ActorEvent[]>();
  for (const event of events) addTo(byPath, event.path, event);

  const alike = new Map<string, number>();
  const kept: Lane[] = [];
  for (const [path, own] of byPath) {
    const hasFailed = own.some(({ failure }) => failure);
    const group = `${String(hasFailed)} ${pathPattern(path)}`;
    const count = (alike.get(group) ?? 0) + 1;
    alike.set(group, count);
    const hasRoom = kept.length < mostLanes && count <= (hasFailed ? mostTroubledAlike : mostPlainAlike);
    if (!hasRoom && !isInside(selectedPath, path)) continue;
    const spans = own.map((event, at) => ({
      ...event,
      until: isFinalState(event.state) ? event.at : (own[at + 1]?.at ?? endAt),
    }));
    kept.push({ path, spans, last: own.at(-1) as ActorEvent });
  }

  const paths = new Set(kept.map(({ path }) => path));
  const withDescendants = (lane: Lane): Lane[] => [
    lane,
    ...kept.filter(({ path }) => parentPath(path) === lane.path).flatMap(withDescendants),
  ];
  const lanes = kept.filter(({ path }) => !paths.has(parentPath(path))).flatMap(withDescendants);
  return { lanes, hidden: byPath.size - lanes.length };
}
