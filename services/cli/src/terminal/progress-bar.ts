import { isFinalState, isInside } from '@spillway/history';
import truncate from 'cli-truncate';
import { createLogUpdate } from 'log-update';
import type { ActorView, NodeInfo } from 'spillway';
import { isInputOpen, stagesOf } from './stages.ts';
import { keepBelowNotes } from './streams.ts';
import { brief, number } from './text.ts';
import { Paces, timeLeft } from './time-left.ts';
import { duration } from './time.ts';

const barWidth = 16;
const mostLines = 12;

export interface ProgressBar {
  show(run: ActorView): void;
  /** Erases it. */
  stop(): void;
}

/** Draws `progressLines` on stderr. `nodes` are those of the run's pipeline. */
export function progressBar(nodes: readonly NodeInfo[]): ProgressBar {
  const { stderr } = process;
  const screen = createLogUpdate(stderr, { showCursor: true });
  const paces = new Paces();
  let lines: string[] = [];
  const draw = (): void => screen(lines.map((line) => truncate(line, (stderr.columns || 80) - 1)).join('\n'));
  keepBelowNotes({ clear: () => screen.clear(), draw });

  return {
    show(run) {
      const now = performance.now();
      lines = progressLines(run, nodes, (stage) => paces.of(stage, now), Math.min(mostLines, (stderr.rows || 24) - 3));
      draw();
    },
    stop() {
      keepBelowNotes(undefined);
      screen.clear();
    },
  };
}

/** A line for each stage, with its rows done, rate and losses, and one with the time left for the whole job. */
export function progressLines(
  run: ActorView,
  nodes: readonly NodeInfo[],
  paceOf: (stage: ActorView) => number,
  room = mostLines,
): string[] {
  const stages = inOrder(run, nodes);
  const shown = fitted(stages, Math.max(1, room - 1));
  const cells = shown.map((stage) => describe(stage, paceOf(stage)));
  const width = Math.max(0, ...cells.map(({ length }) => length));
  const lines = shown.map((stage, at) => `${barOf(stage)} ${cells[at]?.padEnd(width)}  ${brief(stage.path)}`);
  const left = run.state === 'paused' ? undefined : timeLeft(stages, nodes, paceOf);
  const summary = [
    left && `${left.isLeast ? 'At least' : 'About'} ${duration(left.ms)} left for the whole job.`,
    shown.length < stages.length && `${number(stages.length - shown.length)} more stages are not shown.`,
  ].filter(Boolean);
  return summary.length > 0 ? [...lines, summary.join(' ')] : lines;
}

/** Every stage, in the pipeline's order, also those that have not begun. */
function inOrder(run: ActorView, nodes: readonly NodeInfo[]): ActorView[] {
  const begun = stagesOf(run);
  const outer = nodes.filter(({ container }) => container === undefined);
  const known = outer.flatMap(({ key: path, kind }) => {
    const own = begun.filter((stage) => isInside(stage.path, path));
    return own.length > 0 ? own : [{ path, kind, state: 'pending', revision: run.revision, children: [] }];
  });
  return [...new Set([...known, ...begun])];
}

/** Those that are at work go first if there is no room for all. */
function fitted(stages: readonly ActorView[], room: number): ActorView[] {
  const rank = ({ state }: ActorView): number => (isFinalState(state) ? 2 : Number(state === 'pending'));
  const kept = new Set(stages.toSorted((a, b) => rank(a) - rank(b)).slice(0, room));
  return stages.filter((stage) => kept.has(stage));
}

function barOf({ state, progress }: ActorView): string {
  const share = state === 'succeeded' || state === 'degraded' ? 1 : (progress?.done ?? 0) / (progress?.total || 1);
  return '█'.repeat(Math.floor(Math.min(1, Math.max(0, share)) * barWidth)).padEnd(barWidth, '░');
}

function describe(stage: ActorView, perMs: number): string {
  const { state, progress, rowsOut } = stage;
  if (isFinalState(state))
    return [
      state,
      rowsOut !== undefined && `${number(rowsOut)} rows`,
      progress?.lost && `${number(progress.lost)} lost`,
    ]
      .filter(Boolean)
      .join('  ');
  if (!progress) return state === 'pending' ? 'not started' : state;
  const { done, total, lost } = progress;
  const count = `${number(done)}/${number(total)}${isInputOpen(stage) ? ' so far' : ''}`;
  return [count, perMs > 0 && `${rate(perMs * 1000)}/s`, lost && `${number(lost)} lost`].filter(Boolean).join('  ');
}

function rate(perSecond: number): string {
  return perSecond < 10 ? perSecond.toPrecision(2) : number(perSecond);
}
