import type { RunOutcome } from 'spillway';
import { expect, it } from 'vitest';
import { boundedReplay } from './bounds.ts';

it('lists the troubled runs of a large replay first, under one bound on losses and ids', () => {
  const losses = Array(600).fill({ deadLetterIds: ['a', 'b'] });
  const outcomes = [
    ...Array(1500).fill({ status: 'succeeded', losses: [] }),
    ...Array(2).fill({ status: 'degraded', losses }),
  ];
  const { items, counts, leftOut } = boundedReplay(outcomes as RunOutcome[]);
  expect([items.length, leftOut, counts]).toEqual([1000, 502, { succeeded: 1500, degraded: 2 }]);
  expect(items.slice(0, 2).map(({ losses, lossesLeftOut }) => [losses.length, lossesLeftOut])).toEqual([
    [600, undefined],
    [400, 200],
  ]);
  expect(items.flatMap(({ losses }) => losses.flatMap(({ deadLetterIds }) => deadLetterIds))).toHaveLength(1000);
});
