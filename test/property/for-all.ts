import fc from 'fast-check';
import { describe, it } from 'vitest';
import { engines, useEngine, type EngineName, type Site } from '../support/harness.ts';

/**
 * `PROPERTY_SEED` picks other cases, `PROPERTY_RUNS` sets how many each property gets on the embedded engine, and
 * `PROPERTY_PATH` goes straight to the counterexample that a failure printed.
 */
const { PROPERTY_SEED = '1', PROPERTY_RUNS, PROPERTY_PATH } = process.env;

/** A large graph can take longer to shrink than the test may last, and a timeout would hide the seed. */
const shrinkForMs = 20_000;

/** Defines a test on each engine that has `runs`. Each case gets an empty site. A failure prints its seed and its case. */
export function forAll<T>(
  title: string,
  runs: { embedded: number } & Partial<Record<EngineName, number>>,
  cases: fc.Arbitrary<T>,
  check: (given: T, site: Site) => Promise<void>,
): void {
  for (const engine of engines.filter((name) => runs[name])) {
    const numRuns = Math.ceil((runs[engine] ?? 0) * (runsFor(runs.embedded) / runs.embedded));
    describe(`(${engine})`, () => {
      const newSite = useEngine(engine);
      it(title, { timeout: timeoutFor(numRuns) }, () =>
        checkCases(numRuns, cases, async (given) => {
          const site = newSite();
          try {
            await check(given, site);
          } finally {
            await site.close();
          }
        }),
      );
    });
  }
}

export function runsFor(byDefault: number): number {
  return Number(PROPERTY_RUNS ?? byDefault);
}

export function timeoutFor(numRuns: number): number {
  return 120_000 + numRuns * 2000;
}

/** Rejects with the seed, and the smallest failing case that it finds in time. */
export async function checkCases<T>(
  numRuns: number,
  cases: fc.Arbitrary<T>,
  check: (given: T) => Promise<void>,
): Promise<void> {
  let shrinkUntil = Infinity;
  const property = fc.asyncProperty(cases, async (given) => {
    if (Date.now() > shrinkUntil) return;
    try {
      await check(given);
    } catch (error) {
      shrinkUntil = Math.min(shrinkUntil, Date.now() + shrinkForMs);
      throw error;
    }
  });
  const seed = Number(PROPERTY_SEED);
  await fc.assert(property, { seed, path: PROPERTY_PATH, numRuns, unbiased: true, includeErrorInReport: true });
}
