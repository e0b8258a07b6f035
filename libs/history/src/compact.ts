import { datumsIn } from './datum-refs.ts';
import type { ActorEntry, DatumEntry, Entry, WovenEntry } from './entries.ts';
import { isFinalState, type ActorHistory, type RunHistory } from './history.ts';
import { lastName, parentPath, pathsDownTo } from './paths.ts';

/**
 * Of the `entries` that `run` is the fold of, those that are needed to go on in the same revision, or to tell how it ended.
 * They fold to a run that an actor cannot tell from the whole one. All its letters and answers are kept.
 */
export function compact(run: RunHistory, entries: readonly Entry[]): Entry[] {
  const unneeded = unneededActors(run);
  const samples = samplesOf(run, unneeded);
  const kept = entries.flatMap((entry) => {
    if (entry.type !== 'actor' || !unneeded.has(entry.path)) return entry;
    return samples.has(entry.path) ? wiringIn(entry) : [];
  });
  const thinned = withoutOverridden(kept);
  const needed = neededDatums(run, entries, thinned, unneeded);
  return thinned.filter((entry) => !isDatum(entry) || needed.has(entry.id));
}

function isDatum(entry: Entry): entry is DatumEntry | WovenEntry {
  return entry.type === 'datum' || entry.type === 'woven';
}

/** The paths of the actors inside one that has finished in this revision: its result is used without a look inside. */
function unneededActors(run: RunHistory): Set<string> {
  const hasEnded = isFinalState(run.status);
  const isUnneeded = (path: string): boolean => {
    const parent = run.actors.get(parentPath(path));
    if (!parent) return false;
    return hasEnded || (parent.finished?.revision === run.revision && !parent.hasRestarted) || isUnneeded(parent.path);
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
  const innermost = [...run.actors.values()].filter((actor) => isAtWork(actor) && !actor.children.some(isAtWork));
  const paths = new Set(innermost.map(({ path }) => path));
  const revisionStart = entries.findLastIndex((entry) => entry.type === 'revision');
  const workStart = entries.findIndex(
    (entry, at) => at > revisionStart && entry.type === 'actor' && paths.has(entry.path),
  );
  const used = new Set(entries.flatMap(datumsIn));
  for (const entry of workStart < 0 ? [] : entries.slice(workStart))
    if (isDatum(entry) && !used.has(entry.id)) needed.add(entry.id);
  // Backwards, since a branch may itself be woven.
  for (const entry of entries.toReversed())
    if (entry.type === 'woven' && needed.has(entry.id)) for (const id of datumsIn(entry)) needed.add(id);
  return needed;
}
