/** Plain JSON, so that it comes back the same through every door. */
export interface Row {
  id: number;
  key: string;
  amount: number;
  vector: number[];
}

type Random = (below: number) => number;

/** `BENCH_SEED` gives data that nothing has been tuned to. */
function seeded(): Random {
  let state = Number(process.env.BENCH_SEED ?? 1);
  return (below) => {
    state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0;
    return Math.floor((state / 2 ** 32) * below);
  };
}

const times = <T>(length: number, make: (at: number) => T) => Array.from({ length }, (_, at) => make(at));
const plain = ['order', 'late', 'north', 'a,b', 'refund', 'the "best"', 'warehouse', 'of', 'two\nlines'];
const foreign = ['größe', 'żółć', 'привет', '東京都', '배송', 'مرحبا', 'नमस्ते', '🚚', 'café'];
const phrase = (random: Random, words: string[], most: number) =>
  times(1 + random(most), () => words[random(words.length)]).join(' ');

const cells = [
  (random: Random) => random(1_000_000),
  (random: Random) => random(1_000_000) / 64,
  (random: Random) => phrase(random, plain, 1),
  (random: Random) => (random(5) === 0 ? null : random(2) === 0),
];

const payloads = {
  strings: (random: Random) => ({ title: phrase(random, plain, 5), body: phrase(random, plain, 60) }),
  'non-ASCII': (random: Random) => ({ title: phrase(random, foreign, 5), body: phrase(random, foreign, 40) }),
  nested: (random: Random) => ({
    buyer: { name: phrase(random, plain, 2), place: { city: phrase(random, foreign, 1), floor: random(20) } },
    lines: times(1 + random(4), () => ({ count: random(9), tags: times(random(3), () => phrase(random, plain, 1)) })),
  }),
  wide: (random: Random) => Object.fromEntries(times(60, (at) => [`field_${at}`, cells[at % cells.length]?.(random)])),
};

export type Shape = keyof typeof payloads;
export const shapes = Object.keys(payloads) as Shape[];

/** Ten times a usual 1,000 rows, unless `BENCH_SCALE` multiplies it. */
export const sizes = { small: 10, large: 10_000 * Number(process.env.BENCH_SCALE ?? 1) };

/** With no shape, rows take each in turn. About five rows share a key. */
export function rowsOf(count: number, shape?: Shape): Row[] {
  const random = seeded();
  return times(count, (id) => ({
    id,
    key: `key ${random(count / 5)}`,
    amount: random(100_000) / 4,
    vector: times(4, () => random(1000) / 1024),
    ...payloads[shape ?? (shapes[id % shapes.length] as Shape)](random),
  }));
}
