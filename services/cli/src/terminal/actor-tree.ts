import { isFinalState, lastName } from '@spillway/history';
import type { ActorView, RunView } from 'spillway';
import { table, type Cell } from './table.ts';
import { causeOf, counted, number } from './text.ts';
import { duration } from './time.ts';

export interface TreeOptions {
  readonly now: number;
  readonly width?: number;
  /** Fold nothing. */
  readonly all?: boolean;
}

/** A node with more parts, chunks or rounds than this shows counts. */
const foldAbove = 4;
/** How many of the folded ones are still listed for being in trouble. */
const mostListed = 10;

const headings = ['ACTOR', 'STATE', 'TRY', 'WORKER', 'TIME', 'ROWS', 'NOTE'];

export function headline(run: RunView): string {
  const { id, pipeline, status, revision, openLetters, parent, worker, startAt, parkedUntil } = run;
  return [
    `Run ${id} of ${pipeline}: ${status}`,
    revision > 1 && `revision ${revision}`,
    openLetters > 0 && counted(openLetters, 'open dead letter'),
    parent && `child of ${parent}`,
    startAt && status !== 'pending' && `delayed until ${new Date(startAt).toISOString()}`,
    parkedUntil
      ? `parked until ${new Date(parkedUntil).toISOString()}`
      : status !== 'paused' && worker && `on ${worker}`,
  ]
    .filter(Boolean)
    .join(', ');
}

/** A line for each fault, if the run is a rehearsal. */
export function rehearsalLines({ faults = [], revision }: RunView): string[] {
  return faults.map(({ path, fail, slowMs, times }) => {
    const effects = [slowMs !== undefined && `is ${duration(slowMs)} slower`, fail && `fails as ${fail}`];
    const extent = times === undefined ? '' : `, for ${counted(times, 'attempt')}`;
    return `Rehearsal${revision > 1 ? ', in revision 1' : ''}: ${path} ${effects.filter(Boolean).join(' and ')}${extent}`;
  });
}

/** A line for each actor. A worker is named only where it differs from the one above. */
export function actorTree(run: ActorView, { now, width, all = false }: TreeOptions): string[] {
  const rows: Cell[][] = [];
  const add = (actor: ActorView, branch: string, indent: string, workerAbove?: string): void => {
    const { path, state, attempt = 1, worker = workerAbove, startedAt, endedAt = now } = actor;
    rows.push([
      branch + lastName(path),
      state,
      attempt > 1 ? attempt : undefined,
      worker === workerAbove ? undefined : worker,
      startedAt ? duration(endedAt - startedAt) : undefined,
      rowsOf(actor),
      noteOn(actor, now),
    ]);
    const { listed, summary } = all ? { listed: actor.children } : fold(actor.children);
    listed.forEach((child, index) => {
      const isLast = !summary && index === listed.length - 1;
      add(child, indent + (isLast ? '└ ' : '├ '), indent + (isLast ? '  ' : '│ '), worker);
    });
    for (const [index, { name, state }] of (summary ?? []).entries()) {
      rows.push([`${indent}${index + 1 === summary?.length ? '└' : '├'} ${name}`, state]);
    }
  };
  add(run, '', '', run.worker);
  return table(headings, rows, width);
}

interface Folded {
  readonly listed: readonly ActorView[];
  readonly summary?: readonly { readonly name: string; readonly state: string }[];
}

function fold(children: readonly ActorView[]): Folded {
  const kind = children[0]?.kind;
  if (children.length <= foldAbove || (kind !== 'part' && kind !== 'chunk' && kind !== 'round')) {
    return { listed: children };
  }
  const failed = children.filter(({ state }) => state === 'failed');
  const troubled = children.filter((child) => child.state !== 'failed' && needsAttention(child));
  const listed = new Set([...failed, ...troubled].slice(0, mostListed));
  const counts = new Map<string, number>();
  for (const child of children) if (!listed.has(child)) counts.set(child.state, (counts.get(child.state) ?? 0) + 1);
  return {
    listed: children.filter((child) => listed.has(child)),
    summary: [...counts].map(([state, count]) => ({ name: counted(count, kind), state })),
  };
}

function needsAttention({ kind, state, failure, waitingFor }: ActorView): boolean {
  if (isFinalState(state)) return state === 'degraded';
  return kind === 'round' || failure !== undefined || waitingFor !== undefined;
}

function rowsOf({ state, progress, rowsIn, rowsOut }: ActorView): string | undefined {
  if (progress && !isFinalState(state)) return `${number(progress.done)}/${number(progress.total)}`;
  if (rowsIn !== undefined && rowsOut !== undefined && rowsIn !== rowsOut)
    return `${number(rowsIn)}→${number(rowsOut)}`;
  const rows = rowsOut ?? rowsIn;
  return rows === undefined ? undefined : number(rows);
}

function timerNote(state: ActorView['state'], leftMs: number): string {
  if (state !== 'waiting') return `times out in ${duration(leftMs)}`;
  return leftMs > 0 ? `retry in ${duration(leftMs)}` : 'retry is due';
}

function noteOn(actor: ActorView, now: number): string | undefined {
  const { kind, state, failure, waitingFor, timerAt, restarts, progress, children } = actor;
  // A failure is told once, where it began.
  const isOwn = failure && !children.some((child) => child.failure?.path === failure.path);
  // Rows fail inside chunks, which are folded away.
  const rowFailure = children.find((child) => child.kind === 'chunk' && child.failure)?.failure;
  const notes = [
    waitingFor && `waits for ${waitingFor}`,
    timerAt !== undefined && timerNote(state, timerAt - now),
    restarts && counted(restarts, 'restart'),
    actor.cacheHits && counted(actor.cacheHits, 'cache hit'),
    progress?.lost && rowFailure && `${number(progress.lost)} lost, ${causeOf(rowFailure)}`,
    isOwn && `${state === 'succeeded' && kind !== 'chunk' ? 'earlier: ' : ''}${causeOf(failure)}`,
  ];
  return notes.filter(Boolean).join('; ') || undefined;
}
