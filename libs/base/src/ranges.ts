/** Whole numbers as half-open runs, `[from, to, from, to, …]`, so that a million consecutive ones cost two. */
export type Ranges = readonly number[];

export function pushRange(ranges: number[], from: number, to: number): void {
  if (ranges.length > 0 && ranges[ranges.length - 1] === from) ranges[ranges.length - 1] = to;
  else if (to > from) ranges.push(from, to);
}

/** Keeps the order given. */
export function rangesOf(numbers: Iterable<number>): Ranges {
  const ranges: number[] = [];
  const all = Array.isArray(numbers) ? (numbers as number[]) : [...numbers];
  for (let at = 0; at < all.length;) {
    const from = all[at] as number;
    let to = from + 1;
    while (++at < all.length && all[at] === to) to++;
    ranges.push(from, to);
  }
  return ranges;
}

export function* pairsIn(ranges: Ranges): Generator<[from: number, to: number]> {
  for (let at = 0; at < ranges.length; at += 2) yield [ranges[at] as number, ranges[at + 1] as number];
}

export function countIn(ranges: Ranges): number {
  let count = 0;
  for (let at = 0; at < ranges.length; at += 2) count += (ranges[at + 1] as number) - (ranges[at] as number);
  return count;
}

export function numbersIn(ranges: Ranges): number[] {
  const numbers = new Array<number>(countIn(ranges));
  for (let at = 0, place = 0; at < ranges.length; at += 2)
    for (let number = ranges[at] as number; number < (ranges[at + 1] as number); number++) numbers[place++] = number;
  return numbers;
}

/** Of the numbers in `ranges`, those at `places`, which are in order. */
export function rangesAt(ranges: Ranges, places: Ranges): Ranges {
  const picked: number[] = [];
  let [pair, before] = [0, 0];
  for (const [from, to] of pairsIn(places)) {
    for (let at = from; at < to;) {
      const [first, end] = [ranges[pair] as number, ranges[pair + 1] as number];
      const upTo = Math.min(to, before + end - first);
      if (upTo > at) pushRange(picked, first + at - before, first + (at = upTo) - before);
      else [pair, before] = [pair + 2, before + end - first];
    }
  }
  return picked;
}

export function joinRanges(all: readonly Ranges[]): Ranges {
  const joined: number[] = [];
  for (const ranges of all) for (const [from, to] of pairsIn(ranges)) pushRange(joined, from, to);
  return joined;
}
