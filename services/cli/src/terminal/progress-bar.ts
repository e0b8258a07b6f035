import { isFinalState } from '@spillway/history';
import { MultiBar } from 'cli-progress';
import type { ActorView, Progress } from 'spillway';
import { brief, number } from './text.ts';
import { duration } from './time.ts';

export interface ProgressBar {
  show(run: ActorView): void;
  /** Erases it. */
  stop(): void;
}

/** One line on stderr about the largest node at work: rows done, rate, time left and losses. */
export function progressBar(): ProgressBar {
  const bars = new MultiBar({
    stream: process.stderr,
    format: '{bar} {text}',
    barsize: 16,
    barCompleteChar: '█',
    barIncompleteChar: '░',
    // Cuts the line to fit. The default turns the terminal's wrapping off, and a kill would leave it so.
    linewrap: true,
    forceRedraw: true,
    clearOnComplete: true,
  });
  const bar = bars.create(1, 0, { text: 'starting' });
  const describe = describer();

  return {
    show(run) {
      const actor = busiest(run);
      const { path, state, progress } = actor;
      bar.setTotal(progress?.total || 1);
      bar.update(progress?.done ?? 0, { text: brief(progress ? describe(actor, progress) : `${state}  ${path}`) });
    },
    stop: () => bars.stop(),
  };
}

/** Gives the text beside the bar, and keeps each node's pace from one call to the next. */
export function describer(): (actor: ActorView, progress: Progress) => string {
  // A resumed or replayed node begins part-way, which must not count towards its rate.
  const paces = new Map<string, { at: number; done: number; latest: number; perMs: number }>();

  return ({ path, rowsIn, children }, { done, total, lost }) => {
    const pace = paces.get(path) ?? { at: performance.now(), done, latest: done, perMs: 0 };
    paces.set(path, pace);
    // Rows are counted in bursts, so a rate taken between two of them would be too low.
    if (done !== pace.latest) pace.perMs = (done - pace.done) / (performance.now() - pace.at);
    pace.latest = done;
    const { perMs } = pace;
    // While rows still flow into a node, its total is only of those that have come.
    const isOpen = rowsIn === undefined && children.length > 0;
    const left = isOpen || perMs <= 0 ? '' : `  ${duration((total - done) / perMs)} left`;
    const speed = perMs > 0 ? `  ${rate(perMs * 1000)}/s${left}` : '';
    return `${number(done)}/${number(total)}${isOpen ? ' so far' : ''}${speed}${lost ? `  ${number(lost)} lost` : ''}  ${path}`;
  };
}

function rate(perSecond: number): string {
  return perSecond < 10 ? perSecond.toPrecision(2) : number(perSecond);
}

function busiest(actor: ActorView): ActorView {
  if (actor.progress) return actor;
  const atWork = actor.children.filter(({ state }) => state !== 'pending' && !isFinalState(state)).map(busiest);
  return atWork.sort((a, b) => (b.progress?.total ?? 0) - (a.progress?.total ?? 0))[0] ?? actor;
}
