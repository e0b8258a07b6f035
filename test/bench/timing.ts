export async function timed(work: () => Promise<unknown>): Promise<number> {
  return (await clocked(work)).ms;
}

export function median(values: readonly number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1] ?? NaN;
}

export async function medianOf(repeats: number, measure: () => Promise<number>): Promise<number> {
  const values: number[] = [];
  while (values.length < repeats) values.push(await measure());
  return median(values);
}

/** The median of as many measurements as begin within `forMs`, and of at least one. */
export async function medianWithin(forMs: number, measure: (n: number) => Promise<number>): Promise<number> {
  const until = performance.now() + forMs;
  const values: number[] = [];
  do values.push(await measure(values.length));
  while (performance.now() < until);
  return median(values);
}

/** Calls a second, with `inFlight` at a time. */
export async function rate(inFlight: number, call: (n: number) => Promise<unknown>, forMs = 1500): Promise<number> {
  let count = 0;
  const until = performance.now() + forMs;
  const lane = async () => {
    while (performance.now() < until) await call(count++);
  };
  const ms = await timed(() => Promise.all(Array.from({ length: inFlight }, lane)));
  return (count / ms) * 1000;
}

export const whole = (value: number) => Math.round(value).toLocaleString('en');

export const duration = (ms: number) => `${ms < 100 ? ms.toFixed(ms < 10 ? 2 : 1) : whole(ms)} ms`;

export interface Clocked<T> {
  readonly ms: number;
  readonly result: T;
}

/** For a result that is to be checked after the clock has stopped. */
export async function clocked<T>(work: () => Promise<T>): Promise<Clocked<T>> {
  const began = performance.now();
  const result = await work();
  return { ms: performance.now() - began, result };
}
