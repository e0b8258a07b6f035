import type { Row } from 'spillway/sql';
import { describe, expect, it, vi } from 'vitest';
import { upTo } from '../conformance/helpers.ts';
import { failure, ids, refusal, rows, run } from './script.ts';

const q = [
  { who: 'a', e: [1], wants: 7 },
  { who: 'b', e: [-1], wants: 3 },
];
const points = upTo(100).map((_, id) => ({ id, e: [id], digit: id % 10 }));
const nearest = ([x = 0]: number[], k: number) => (x > 0 ? points.toReversed() : points).slice(0, k);
const endless = (_: number[], k: number) => upTo(k).map((_, at) => ({ id: at, e: [1 - at] }));
const query = (where: string) =>
  `SELECT who, v.id, ip(q.e, v.e) AS score FROM q JOIN v ON 1=1 WHERE ${where} ORDER BY score DESC LIMIT 2`;
const pairs = (found: Row[]) => found.map(({ who, id }) => `${String(who)}${String(id)}`).join(' ');

describe.for([
  ['its own search', { search: nearest }],
  ['only rows', points],
] as const)('a vector join on a table that has %s', ([, v]) => {
  it.for([
    ['v.id BETWEEN 40 AND 60', 'a60 b40 a59 b41'],
    ['digit = wants', 'a97 b3 a87 b13'],
    ['v.id NOT IN (SELECT id FROM seen)', 'a97 b1 a96 b2'],
    ["abs(score) = CAST(get('n') AS INT) AND who = 'b'", 'b50'],
    ['v.id < 0', ''],
  ] as const)('gives the k nearest that pass %s', async ([where, expected]) => {
    const setup = { tables: { q, v, seen: ids(0, 98, 99) }, params: { n: 50 } };

    expect(pairs(await rows(query(where), setup))).toBe(expected);
  });

  it('matches nothing to a null vector, and takes the score by its position', async () => {
    const text = 'SELECT who, v.id, ip(q.e, v.e) FROM q LEFT JOIN v ON 1=1 ORDER BY 3 DESC LIMIT 1';

    expect(pairs(await rows(text, { tables: { q: [...q, { who: 'c', e: null }], v } }))).toBe('a99 b0 cnull');
  });
});

it('ranks all pairs together under a LIMIT in percent', async () => {
  const text = 'SELECT who, v.id FROM q JOIN v ON 1=1 ORDER BY ip(q.e, v.e) DESC LIMIT 1 PERCENT';

  expect(pairs(await rows(text, { tables: { q, v: points } }))).toBe('a99 a98');
});

describe('a search', () => {
  it.for([
    ['score > 0.5', 'a0'],
    ["q.who = 'a' AND 0 <= ip(q.e, v.e)", 'a0 a1'],
  ] as const)('is not widened for %s, which no further row would pass', async ([where, expected]) => {
    const [search, close] = [vi.fn(endless), vi.fn()];
    const found = await rows(query(where), { tables: { q: q.slice(0, 1), v: { search, close } } });

    expect([pairs(found), search.mock.calls.map(([, k]) => k), close.mock.calls.length]).toEqual([expected, [2], 1]);
  });

  it('fails for a left row that is still short of matches at 16,384 rows', async () => {
    const tables = { q: [q[0] ?? {}, { ...q[1], wants: -1 }], v: { search: endless } };
    const result = await run(query('v.id < q.wants'), { tables });

    expect([pairs(result.value), result.losses[0]?.failure.message]).toEqual([
      'a0 a1',
      "Only 0 of the 16384 nearest rows of v pass the WHERE, and the LIMIT is 2. Loosen the WHERE, or filter in the table's search.",
    ]);
  });

  it('does not take a WHERE that fails for a failed lookup', async () => {
    const text = query('CAST(q.who AS INT) = v.id').replace('JOIN', 'LEFT JOIN');

    expect((await failure(text, { tables: { q, v: { search: nearest } } })).kind).toBe('schema');
  });

  it('cannot be filtered by a handler', async () => {
    const options = { tables: { q, v: { search: nearest } }, functions: { likes: Boolean } };

    expect(await refusal(query('likes(v.id)'), options)).toContain('likes is a handler, which cannot filter a search.');
  });
});
