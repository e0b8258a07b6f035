import type { Statechart } from 'spillway';
import { layOut, type Layout, type Link, type Point, type Size } from '../graph/layered-layout.ts';

export const stateSize = { width: 104, height: 26 };
const characterWidth = 5.6;
const labelReach = 8;

type Transition = Statechart['transitions'][number];

export interface StatechartLayout extends Layout<Size & { id: string; again: string }, Link & { events: string[] }> {
  /** The final states that every other state leads to, each drawn once, from a box around those. A shared event comes first. */
  readonly exits: readonly { readonly to: string; readonly events: readonly string[] }[];
}

export function layOutStatechart({ states, transitions }: Statechart): StatechartLayout {
  const working = states.filter(({ isFinal }) => !isFinal).map(({ name }) => name);
  const isExit = ({ event, to }: Transition): boolean =>
    !working.includes(to) &&
    working.every((from) => transitions.some((each) => each.from === from && each.event === event && each.to === to));
  const shared = transitions.filter(isExit);
  const exits = [...new Set(shared.map(({ to }) => to))].map((to) => {
    const events = [...shared, ...transitions].filter((each) => each.to === to).map(({ event }) => event);
    return { to, events: [...new Set(events)] };
  });
  const inner = transitions.filter((each) => !exits.some(({ to }) => to === each.to));
  const names = [...new Set([...working, ...inner.map(({ to }) => to)])];
  const eventsBetween = (from: string, to: string): string[] =>
    inner.filter((each) => each.from === from && each.to === to).map(({ event }) => event);

  const boxes = names.map((id) => {
    const again = eventsBetween(id, id).join(', ');
    const width = Math.max(stateSize.width, characterWidth * (again.length + 2));
    return { id, again, width, height: stateSize.height + (again ? 12 : 0) };
  });
  const links = names.flatMap((from) =>
    names.flatMap((to) => {
      const events = from === to ? [] : eventsBetween(from, to);
      const width = characterWidth * Math.max(0, ...events.map(({ length }) => length));
      return events.length > 0 ? [{ from, to, events, labelSize: { width, height: 12 * events.length } }] : [];
    }),
  );
  const layout = layOut(boxes, links, { nodesep: 16, edgesep: 10, ranksep: 34, marginx: 14, marginy: 24 });
  return { ...layout, links: layout.links.map(throughLabel), exits };
}

/** A curve cuts the corner at each point, and so would miss its label. Two points around the label hold it there. */
function throughLabel<L extends Point & { readonly points: readonly Point[] }>(link: L): L {
  const points = link.points.flatMap((point, at) => {
    if (point.x !== link.x || point.y !== link.y) return point;
    const reach = labelReach * Math.sign((link.points[at + 1]?.y ?? point.y) - point.y);
    return [-reach, reach].map((by) => ({ x: point.x, y: point.y + by }));
  });
  return { ...link, points };
}
