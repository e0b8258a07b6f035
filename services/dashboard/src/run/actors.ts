import { isFinalState, isInside } from '@spillway/history';
import type { ActorKind, ActorView, RunView } from 'spillway';
import { withFailedRows } from '../tones.ts';

/** What the numbered children of a fan-out or a loop are called. */
export const unitNames: Readonly<Partial<Record<ActorKind, string>>> = {
  part: 'partition',
  chunk: 'chunk',
  round: 'round',
};

export function unitsOf({ children }: ActorView): readonly ActorView[] {
  return children[0] && children[0].kind in unitNames ? children : [];
}

/** The units as they are drawn. A chunk succeeds even if it lost rows, which would hide where they went. */
export function shownUnitsOf(owner: ActorView): readonly ActorView[] {
  if (!owner.progress?.lost) return unitsOf(owner);
  return unitsOf(owner).map((unit) =>
    unit.kind === 'chunk' && unit.state === 'succeeded' && unit.failure ? { ...unit, state: withFailedRows } : unit,
  );
}

/** The actors from `root` down towards `path`, as far as they exist. */
export function lineage(root: ActorView, path: string): ActorView[] {
  const next = root.children.find((child) => isInside(path, child.path));
  return [root, ...(next ? lineage(next, path) : [])];
}

export function isTroubled({ state, failure }: ActorView): boolean {
  return state === 'failed' || state === 'degraded' || (failure !== undefined && !isFinalState(state));
}

/** Where the trouble under `actor` began, or undefined if there is none. A failure comes before a mere loss. */
export function originOfTrouble(actor: ActorView): ActorView | undefined {
  const origins = actor.children.flatMap((child) => originOfTrouble(child) ?? []);
  return (
    origins.find(({ path }) => actor.state === 'failed' && path === actor.failure?.path) ??
    origins.find(({ state }) => state === 'failed') ??
    origins.find(({ failure }) => failure) ??
    origins[0] ??
    (isTroubled(actor) ? actor : undefined)
  );
}

/** The first actor, at or under this one, that something outside the run holds up. */
export function firstWaiting(actor: ActorView): ActorView | undefined {
  return actor.children.flatMap((child) => firstWaiting(child) ?? [])[0] ?? (actor.waitingFor ? actor : undefined);
}

export function countByState(actors: readonly ActorView[]): [string, number][] {
  const counts = new Map<string, number>();
  for (const { state } of actors) counts.set(state, (counts.get(state) ?? 0) + 1);
  return [...counts].sort(([a], [b]) => a.localeCompare(b));
}

/** Changes whenever what is stored about a run that has ended does. */
export function versionOf({ revision, status, openLetters }: RunView): string {
  return `${revision} ${status} ${openLetters}`;
}

/** The actor at or under this one that has the most units, if any has some. */
export function widestFanOut(actor: ActorView): ActorView | undefined {
  if (unitsOf(actor).length > 0) return actor;
  const candidates = actor.children.flatMap((child) => widestFanOut(child) ?? []);
  return candidates.sort((a, b) => b.children.length - a.children.length)[0];
}
