import { defined } from '@spillway/base';
import { isFinalState, lastName, type ActorHistory, type RunHistory } from '@spillway/history';
import { isParked, type BatchHistory } from '@spillway/journal';
import type { ActorView, RunSummary, RunView } from '../api.ts';

/** `batch` is the one that has the run now. */
export function summaryOf(history: RunHistory, { parked }: BatchHistory, now: number): RunSummary {
  const { id, pipeline, status, revision, submittedAt, submitted, openLetters, root } = history;
  const endedAt = isFinalState(status) ? root?.updatedAt : undefined;
  return defined({
    id,
    pipeline,
    status,
    revision,
    submittedAt,
    startAt: submitted?.startAt,
    parkedUntil: !isStopped(status) && isParked(parked, now) ? parked.until : undefined,
    endedAt,
    key: submitted?.key,
    parent: submitted?.parent,
    openLetters,
  });
}

/** `isHeld` says whether some worker has the run's batch. */
export function viewOf(history: RunHistory, batch: BatchHistory, isHeld: boolean, now: number): RunView {
  const { root, pipeline, status, revision, submitted } = history;
  const tree = root ? actorView(root, undefined) : { path: pipeline, kind: 'run' as const, children: [] };
  return defined({
    ...tree,
    endedAt: undefined,
    ...summaryOf(history, batch, now),
    state: status === 'running' ? (root?.state ?? status) : status,
    revision,
    waitingFor: isHeld || isStopped(status) || isParked(batch.parked, now) ? undefined : awaitedBy(history, now),
    faults: submitted?.faults,
  });
}

function isStopped(state: string): boolean {
  return state === 'paused' || isFinalState(state);
}

function awaitedBy({ root, pipeline, submitted }: RunHistory, now: number): string {
  const { startAt = 0 } = submitted ?? {};
  if (startAt > now) return `its start time, ${new Date(startAt).toISOString()}`;
  return root?.detail.waitingFor ?? `a worker that has '${pipeline}'`;
}

/** So that watching a wide run costs what has changed in it. */
const lastViews = new WeakMap<ActorHistory, { readonly changes: number; readonly view: ActorView }>();

/** An actor that its last worker left at work has been stopped all the same, if its supervisor has ended or paused since. */
function actorView(actor: ActorHistory, supervisorsEnd: string | undefined): ActorView {
  const { path, kind, revision, startedAt, updatedAt, detail } = actor;
  const { attempt, restarts, worker, rowsIn, rowsOut, progress, timerAt, waitingFor } = detail;
  const stopped = supervisorsEnd === 'cancelled' || supervisorsEnd === 'paused' ? supervisorsEnd : 'abandoned';
  const state = supervisorsEnd && !isFinalState(actor.state) ? stopped : actor.state;
  const hasEnded = isFinalState(state);
  const children = actor.children.map((child) => actorView(child, isStopped(state) ? state : undefined));
  if (children.length > 1 && /^\d+$/.test(lastName(children[0]?.path ?? '')))
    children.sort((a, b) => a.path.length - b.path.length || (a.path < b.path ? -1 : 1));
  const last = lastViews.get(actor);
  const isSame = last?.changes === actor.changes && last.view.state === state;
  if (isSame && children.every((child, at) => child === last.view.children[at])) return last.view;
  const view = defined({
    path,
    kind: kind as ActorView['kind'],
    state,
    revision,
    attempt,
    restarts,
    worker,
    startedAt,
    rowsIn,
    rowsOut,
    cacheHits: cacheHitsOf(actor),
    progress,
    ...(hasEnded ? { endedAt: updatedAt } : state !== 'paused' && { timerAt, waitingFor }),
    failure: actor.failures.at(-1) ?? actor.commits.findLast((commit) => commit.failure)?.failure,
    children,
  });
  lastViews.set(actor, { changes: actor.changes, view });
  return view;
}

/** Those of a fan-out are counted by its parts or chunks. */
function cacheHitsOf({ cacheHits, children }: ActorHistory): number | undefined {
  let total = cacheHits;
  for (const unit of children)
    if (unit.cacheHits !== undefined && (unit.kind === 'chunk' || unit.kind === 'part'))
      total = (total ?? 0) + unit.cacheHits;
  return total;
}
