import { isFinalState } from '@spillway/history';
import type { ActorView, RunView } from 'spillway';
import { brief, number } from './text.ts';

const unitKinds = new Set(['part', 'chunk', 'round']);
const mostTold = 5;

/** The nodes of a run that have begun, with those inside a call or a container in its place. */
export function stagesOf({ children }: ActorView): ActorView[] {
  return children.flatMap((node) => (node.children.some(({ kind }) => !unitKinds.has(kind)) ? stagesOf(node) : [node]));
}

/** While rows still flow into a node, its total is only of those that have come. */
export function isInputOpen({ rowsIn, children }: ActorView): boolean {
  return rowsIn === undefined && children.length > 0;
}

/** A sentence that says how much of its work a run has done. */
export function howFar(run: RunView): string {
  if (isFinalState(run.status)) return `It has ended, as ${run.status}, but its result was not handed over.`;
  const stages = stagesOf(run);
  const counts = stages.flatMap((stage) => {
    const { path, progress } = stage;
    if (!progress) return [];
    const total = isInputOpen(stage) ? `the first ${number(progress.total)}` : number(progress.total);
    return `${number(progress.done)} of ${total} rows at ${brief(path)}`;
  });
  if (counts.length > 0) return `It has done ${counts.slice(-mostTold).join(', ')}.`;
  const done = stages.filter(({ state }) => isFinalState(state)).map(({ path }) => brief(path));
  return done.length > 0 ? `It has done ${done.slice(-mostTold).join(', ')}.` : 'It has finished no node yet.';
}
