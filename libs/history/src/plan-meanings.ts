import type { PlannedWork } from './entries.ts';

/** What each action of a replay's plan does to its node, in the words that every view uses. */
export const planMeanings: Readonly<Record<PlannedWork['action'], string>> = {
  replay: 'Replays its letters',
  run: 'Runs if needed, as it has no result yet',
  rerun: 'Runs again',
  update: 'Works on what changed',
  skip: 'Keeps its result',
  refuse: 'Blocks the replay, unless steps are rerun',
};
