/** Whole numbers as half-open runs, `[from, to, from, to, …]`, so that a million consecutive ones cost two. */
export type Ranges = readonly number[];

export function pushRange(ranges: number[], from: number, to: number): void {
  if (ranges.at(-1) === from) ranges[ranges.length - 1] = to;
  else if (to > from) ranges.push(from, to);
}

/** Keeps the order given. */
export function rangesOf(numbers: Iterable<number>): Ranges {
  const ranges: number[] = [];
  for (const number of numbers) pushRange(ranges, number, number + 1);
  return ranges;
}

export function* pairsIn(ranges: Ranges): Generator<[from: number, to: number]> {
  for (let at = 0; at < ranges.length; at += 2) yield [ranges[at] as number, ranges[at + 1] as number];
}

export function numbersIn(ranges: Ranges): number[] {
  const numbers: number[] = [];
  for (const [from, to] of pairsIn(ranges)) for (let number = from; number < to; number++) numbers.push(number);
  return numbers;
}

export function joinRanges(all: readonly Ranges[]): Ranges {
  const joined: number[] = [];
  for (const ranges of all) for (const [from, to] of pairsIn(ranges)) pushRange(joined, from, to);
  return joined;
}
