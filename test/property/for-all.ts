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
    const numRuns = Math.ceil((runs[engine] ?? 0) * (Number(PROPERTY_RUNS ?? runs.embedded) / runs.embedded));
    describe(`(${engine})`, () => {
      const newSite = useEngine(engine);
      it(title, { timeout: 120_000 + numRuns * 2000 }, async () => {
        let shrinkUntil = Infinity;
        const property = fc.asyncProperty(cases, async (given) => {
          if (Date.now() > shrinkUntil) return;
          const site = newSite();
          try {
            await check(given, site);
          } catch (error) {
            shrinkUntil = Math.min(shrinkUntil, Date.now() + shrinkForMs);
            throw error;
          } finally {
            await site.close();
          }
        });
        const seed = Number(PROPERTY_SEED);
        await fc.assert(property, { seed, path: PROPERTY_PATH, numRuns, unbiased: true, includeErrorInReport: true });
      });
    });
  }
}
