import type { ActorView } from 'spillway';
import { expect, it } from 'vitest';
import { actorTree } from '../../services/cli/src/terminal/actor-tree.ts';

it.each([
  [600, 'retry in 400ms'],
  [5000, 'retry is due'],
])('at %i ms, says of a retry set for 1000 ms: %s', (now, note) => {
  const actor = { path: 'rank', kind: 'step', state: 'waiting', timerAt: 1000, children: [] } as unknown as ActorView;
  expect(actorTree(actor, { now })[1]).toBe(`rank   waiting  ${note}`);
});
