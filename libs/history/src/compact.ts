import { datumsIn } from './datum-refs.ts';
import type { ActorEntry, DatumEntry, Entry, WovenEntry } from './entries.ts';
import { isFinalState, type ActorHistory, type RunHistory } from './history.ts';
import { pastRounds, summaryOfRounds } from './past-rounds.ts';
import { lastName, parentPath, pathsDownTo } from './paths.ts';

/**
 * Of the `entries` that `run` is the fold of, those that are needed to go on in the same revision, or to tell how it ended.
 * They fold to a run that an actor cannot tell from the whole one. All its letters and answers are kept.
 */
export function compact(run: RunHistory, entries: readonly Entry[]): Entry[] {
  const loops = [...run.actors.values()].filter((actor) => actor.kind === 'loop' && !isSettled(run, actor));
  const unneeded = unneededActors(run, loops);
  const samples = samplesOf(run, unneeded);
  const kept = entries.flatMap((entry) => {
    if (entry.type !== 'actor' || !unneeded.has(entry.path)) return entry;
    return samples.has(entry.path) ? wiringIn(entry) : [];
  });
  const summaries = loops.flatMap((loop) => (unneeded.has(loop.path) ? [] : (summaryOfRounds(run, loop) ?? [])));
  const thinned = [...withoutOverridden(kept), ...summaries];
  const needed = neededDatums(run, entries, thinned, unneeded);
  return thinned.filter((entry) => !isDatum(entry) || needed.has(entry.id));
}

/**
 * Whether the next entry of a compacted run builds on what was left out. That is rare: an actor has held on to a datum that no
 * entry referred to any more, or a part that had finished is started over. A chunk may begin again, since it has nothing inside.
 */
export function needsWholeHistory(run: RunHistory, entry: Entry): boolean {
  const isAtWork = entry.type === 'actor' && entry.kind !== 'chunk' && !isFinalState(entry.state);
  const actor = isAtWork ? run.actors.get(entry.path) : undefined;
  return (actor !== undefined && hasFinished(run, actor)) || datumsIn(entry).some((id) => run.lacksDatum(id));
}

function isDatum(entry: Entry): entry is DatumEntry | WovenEntry {
  return entry.type === 'datum' || entry.type === 'woven';
}

/** Whether the actor's result will be used without a look inside it. */
function isSettled(run: RunHistory, actor: ActorHistory): boolean {
  return isFinalState(run.status) || hasFinished(run, actor);
}

function hasFinished({ revision }: RunHistory, { finished, hasRestarted }: ActorHistory): boolean {
  return finished?.revision === revision && !hasRestarted;
}

/** The paths of the past rounds of `loops`, and of all that is inside those or inside a settled actor. */
function unneededActors(run: RunHistory, loops: readonly ActorHistory[]): Set<string> {
  const past = new Set(loops.flatMap((loop) => pastRounds(run, loop).map(({ path }) => path)));
  const isUnneeded = (path: string): boolean => {
    const parent = run.actors.get(parentPath(path));
    if (!parent) return false;
    return past.has(path) || isSettled(run, parent) || isUnneeded(parent.path);
  };
  return new Set([...run.actors.keys()].filter(isUnneeded));
}

/**
 * Whether a worker's code fits a run is judged by how every finished node was wired. So of the unneeded actors that were wired
 * alike, as in the rounds of a loop, the first stays as a sample, with the actors around it.
 */
function samplesOf(run: RunHistory, unneeded: ReadonlySet<string>): Set<string> {
  const nodeOf = (path: string): string => {
    const parent = run.actors.get(parentPath(path));
    return parent ? `${nodeOf(parent.path)} ${parent.detail.callee}/${lastName(path).replace(/^\d+$/, '*')}` : path;
  };
  const firsts = new Map<string, string>();
  for (const path of isFinalState(run.status) ? [] : unneeded) {
    const { kind, finished } = run.actors.get(path) as ActorHistory;
    const wiring = `${nodeOf(path)} ${kind} ${finished?.revision} ${finished?.shape}`;
    if (!firsts.has(wiring)) firsts.set(wiring, path);
  }
  return new Set([...firsts.values()].flatMap(pathsDownTo));
}

function wiringIn({ type, run, path, kind, state, at, callee, finish }: ActorEntry): ActorEntry {
  return { type, run, path, kind, state, at, callee, finish: finish && { stamp: finish.stamp, shape: finish.shape } };
}

/** Leaves out entries such as those of progress. An actor's first in each revision stays, since it says when it started. */
function withoutOverridden(entries: readonly Entry[]): Entry[] {
  const overridden = new Set<Entry>();
  /** By path. Undefined if that is the actor's first. */
  const latest = new Map<string, ActorEntry | undefined>();
  for (const entry of entries) {
    if (entry.type === 'revision') latest.clear();
    if (entry.type !== 'actor') continue;
    const earlier = latest.get(entry.path);
    if (earlier && overrides(entry, earlier)) overridden.add(earlier);
    latest.set(entry.path, latest.has(entry.path) ? entry : undefined);
  }
  return entries.filter((entry) => !overridden.has(entry));
}

function overrides(later: ActorEntry, earlier: ActorEntry): boolean {
  if (later.state !== earlier.state || earlier.failure || earlier.commits || earlier.finish) return false;
  const names = Object.keys(earlier) as (keyof ActorEntry)[];
  return names.every((name) => earlier[name] === undefined || later[name] !== undefined);
}

/**
 * The datums that the `kept` entries refer to, those that an actor at work may have stored for its result, and the last, so that
 * no id is given twice.
 */
function neededDatums(
  run: RunHistory,
  entries: readonly Entry[],
  kept: readonly Entry[],
  unneeded: ReadonlySet<string>,
): Set<number> {
  const needed = new Set(kept.flatMap((entry) => (isDatum(entry) ? [] : datumsIn(entry)))).add(run.lastDatum);
  const isAtWork = ({ path, state, revision }: ActorHistory): boolean =>
    revision === run.revision && !isFinalState(state) && !unneeded.has(path);
  // One that runs a body or rounds stores nothing while those are at work. A join does, beside its chunks.
  const isWaitedFor = (child: ActorHistory): boolean =>
    isAtWork(child) && child.kind !== 'chunk' && child.kind !== 'part';
  const storing = [...run.actors.values()].filter((actor) => isAtWork(actor) && !actor.children.some(isWaitedFor));
  const paths = new Set(storing.map(({ path }) => path));
  const revisionStart = entries.findLastIndex((entry) => entry.type === 'revision');
  const workStart = entries.findIndex(
    (entry, at) => at > revisionStart && entry.type === 'actor' && paths.has(entry.path),
  );
  const used = new Set(entries.flatMap(datumsIn));
  for (const entry of workStart < 0 ? [] : entries.slice(workStart))
    if (isDatum(entry) && !used.has(entry.id)) needed.add(entry.id);
  // Backwards, since a branch or a base may itself refer to others.
  for (const entry of entries.toReversed())
    if (isDatum(entry) && needed.has(entry.id)) for (const id of datumsIn(entry)) needed.add(id);
  return needed;
}
