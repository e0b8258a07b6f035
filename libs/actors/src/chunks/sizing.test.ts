import { expect, it } from 'vitest';
import { evenSize, lanesOfEach, nextChunk, type Pace } from './sizing.ts';

it.each([
  [200, 10, 20, 1],
  [5000, 20, 250, 1],
  [100, 64, 32, 16],
  [1_000_000, 64, 1000, 4],
])('cuts %i rows at concurrency %i into chunks of %i rows and %i lanes', (count, concurrency, size, lanes) => {
  expect([evenSize(count, concurrency, false), lanesOfEach(Math.ceil(count / size), concurrency)]).toEqual([
    size,
    lanes,
  ]);
});

it.each<[string, Pace | undefined, number]>([
  ['one call, until it knows its pace', undefined, 1],
  ['a fortieth of its time', { callMs: 100, callsInLane: 10 }, 25],
  ['eight times as many calls as before, however quick those were', { callMs: 0, callsInLane: 1 }, 8],
])('gives each lane of a map with readers %s', (_, pace, calls) => {
  const rows = 64_000;
  const next = nextChunk({
    concurrency: 64,
    total: rows,
    backlog: rows,
    uncut: rows,
    hasReaders: true,
    isTable: false,
    pace,
    ageMs: 0,
  });

  expect(next.size(4).rows).toBe(4 * calls);
});

it('gives a long table larger chunks, and a short one the usual', () => {
  expect([3_000_000, 1_000_000].map((count) => evenSize(count, 64, true))).toEqual([8192, 1000]);
  expect(evenSize(3_000_000, 64, false)).toBe(1000);
});
