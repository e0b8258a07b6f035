import type { Row } from './data.ts';
import { addAmount, allDoubled, doubled, isOdd, lookUp, nearest, neighbours, noneOrTwo, rounds } from './work.ts';

/** What each pipeline of `nodes.ts` must give, worked out without the runtime. */
export const expected: Record<string, (rows: Row[]) => unknown> = {
  step: allDoubled,
  source: allDoubled,
  reduce: (rows) => rows.reduce(addAmount, 0),
  map: allDoubled,
  mapBatches: allDoubled,
  filter: (rows) => rows.filter(isOdd),
  flatMap: (rows) => rows.flatMap(noneOrTwo),
  sink: (rows) => ({ written: rows.length }),
  'partition-by-handler': allDoubled,
  'partition-by-pipeline': allDoubled,
  union: (rows) => rows.flatMap((row) => [row, doubled(row)]),
  join: (rows) => rows.map((row) => ({ ...row, ...lookUp(row.key) })),
  vectorJoin: (rows) => rows.flatMap((row) => nearest(row.vector, neighbours).map((match) => ({ ...row, ...match }))),
  timein: allDoubled,
  when: allDoubled,
  assert: (rows) => rows,
  raise: ([first]) => [`Found ${first?.key}.`],
  loop: (rows) => rows.map((row) => ({ ...row, amount: row.amount * 2 ** rounds })),
  capture: allDoubled,
  call: allDoubled,
  'async-call': allDoubled,
};
