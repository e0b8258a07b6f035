import { defined, numbersIn } from '@spillway/base';
import { isFinalState, parentPath, statusIn, type ActorEntry, type RunHistory } from '@spillway/history';
import type { ActorEvent, RevisionInfo, Timeline, TimelineOptions } from '../insight-api.ts';

const unitKinds = new Set(['part', 'chunk', 'round']);

/** `run` must have been read with its entries. */
export function timelineOf(run: RunHistory, { path, limit = 2000 }: TimelineOptions = {}): Timeline {
  const revisions: RevisionInfo[] = [{ revision: 1, startedAt: run.submittedAt, status: 'pending', letters: 0 }];
  const events: ActorEvent[] = [];
  const latest = new Map<string, ActorEvent>();
  for (const entry of run.entries ?? []) {
    const revision = revisions.length;
    if (entry.type === 'revision') {
      const letters = numbersIn(entry.letters).length;
      revisions.push({ revision: revision + 1, startedAt: entry.at, status: 'pending', letters });
    }
    if (entry.type !== 'actor') continue;
    if (entry.kind === 'run') {
      const end = isFinalState(entry.state) && { endedAt: entry.at };
      revisions[revision - 1] = { ...(revisions[revision - 1] as RevisionInfo), status: statusIn(entry.state), ...end };
    }
    if (path !== undefined && entry.path !== path) continue;
    const { type, run: number, kind, worker, ranAt } = entry;
    const begun =
      ranAt === undefined ? [] : [{ type, run: number, path: entry.path, kind, state: 'running', at: ranAt, worker }];
    for (const told of [...begun, entry]) {
      const event = eventOf(told, revision, latest.get(entry.path));
      if (!event) continue;
      events.push(event);
      latest.set(entry.path, event);
    }
  }
  const kept = events.length > limit ? mostTelling(run, events, limit) : events;
  return { revisions, events: kept.map(defined), leftOut: events.length - kept.length };
}

/** Undefined for an entry that only tells of progress. */
function eventOf(entry: ActorEntry, revision: number, last: ActorEvent | undefined): ActorEvent | undefined {
  const { path, state, at } = entry;
  const before = last?.revision === revision ? last : undefined;
  const attempt = entry.attempt ?? before?.attempt;
  const worker = entry.worker ?? (state === 'queued' ? undefined : before?.worker);
  const failure = entry.failure ?? entry.commits?.findLast((commit) => commit.failure)?.failure;
  if (!failure && state === before?.state && attempt === before.attempt && worker === before.worker) return undefined;
  return { path, state, at, revision, attempt, worker, failure };
}

/** Keeps the events of nodes first, then those of units that had trouble, then the rest: each unit's all together. */
function mostTelling(run: RunHistory, events: readonly ActorEvent[], limit: number): ActorEvent[] {
  const unitOf = (path: string): string => {
    let unit = path;
    while (unit && !unitKinds.has(run.actors.get(unit)?.kind ?? 'run')) unit = parentPath(unit);
    return unit;
  };
  const units = new Map<string, { rank: number; events: ActorEvent[] }>();
  for (const event of events) {
    const path = unitOf(event.path);
    const unit = units.get(path) ?? { rank: path ? 3 : 0, events: [] };
    units.set(path, unit);
    unit.events.push(event);
    if (event.failure) unit.rank = Math.min(unit.rank, 1);
    else if (run.actors.get(event.path)?.state !== 'succeeded') unit.rank = Math.min(unit.rank, 2);
  }
  const kept = new Set<ActorEvent>();
  for (const unit of [...units.values()].sort((a, b) => a.rank - b.rank)) {
    if (kept.size > 0 && kept.size + unit.events.length > limit) break;
    for (const event of unit.events.slice(-limit)) kept.add(event);
  }
  return events.filter((event) => kept.has(event));
}
