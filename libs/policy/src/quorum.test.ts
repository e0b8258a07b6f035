import { expect, it } from 'vitest';
import { quorum } from './quorum.ts';

it('rounds a share up, but not because of binary fractions', () => {
  expect([quorum('95%', 10), quorum('7%', 100), quorum('0.1%', 3000), quorum('0%', 5), quorum(3, 5)]).toEqual([
    10, 7, 3, 0, 3,
  ]);
});
