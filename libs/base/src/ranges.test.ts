import fc from 'fast-check';
import { expect, it } from 'vitest';
import { numbersIn, rangesAt, rangesOf } from './ranges.ts';

it('picks from ranges what picking from their numbers gives', () => {
  const some = fc.subarray([...Array(20).keys()]);
  const picks = fc.property(some, some, (numbers, all) => {
    const places = all.filter((place) => place < numbers.length);
    const picked = rangesAt(rangesOf(numbers), rangesOf(places));
    expect(numbersIn(picked)).toEqual(places.map((place) => numbers[place]));
  });
  fc.assert(picks, { seed: 1, numRuns: 500 });
});
