import { simulate } from './simulate.ts';
import type { Sabotage } from './world.ts';

/** Reads `42` or `1-10000`. */
export function parseSeeds(text: string): { first: number; last: number } {
  const [, first, last = first] = /^(\d+)(?:-(\d+))?$/.exec(text) ?? [];
  if (first === undefined || Number(last) < Number(first))
    throw new Error(`SEEDS is '${text}'. Give one seed, such as 42, or a range, such as 1-10000.`);
  return { first: Number(first), last: Number(last) };
}

export function describeFailure(seed: number, violations: readonly string[]): string {
  return [
    `Seed ${seed} failed.`,
    ...violations.slice(0, 3),
    `Run it alone, with its trace: SEEDS=${seed} npx vitest run test/simulation/seeds.test.ts`,
  ].join('\n');
}

/** Describes each seed that fails, as it is found. */
export async function* failuresAmong(first: number, last: number, sabotage?: Sabotage): AsyncGenerator<string> {
  for (let seed = first; seed <= last; seed++) {
    const { violations } = await simulate(seed, sabotage);
    if (violations.length > 0) yield describeFailure(seed, violations);
  }
}
