import assert from 'node:assert/strict';
import type { Item } from '../handlers.ts';
import { clocked, medianWithin, rate } from '../timing.ts';
import type { Client } from './system.ts';
import type { Case, Workload } from './workloads.ts';

function isItem(given: unknown, { id, score, text }: Item): boolean {
  const row = given as Item | null | undefined;
  return row?.id === id && row.score === score && row.text === text && Object.keys(row).length === 3;
}

/** Every field of every row. `deepEqual` costs more than some runs do, so it only explains a difference. */
function check(given: unknown, expected: Case['expected']): void {
  const isSame = Array.isArray(expected)
    ? Array.isArray(given) && given.length === expected.length && expected.every((row, at) => isItem(given[at], row))
    : isItem(given, expected);
  if (!isSame) assert.deepEqual(given, expected);
}

/** Gives a function that runs the workload for a time, and resolves with its figure. */
export function roundsOf({ job, inFlight, durable, cases }: Workload, client: Client) {
  const all = cases();
  let count = 0;
  const next = () => all[count++ % all.length] as Case;
  async function runOne(): Promise<void> {
    const { input, expected } = next();
    check(await client.run(job, input, durable), expected);
  }
  async function timeOne(): Promise<number> {
    const { input, expected } = next();
    const { ms, result } = await clocked(() => client.run(job, input, durable));
    check(result, expected);
    return ms;
  }
  return (forMs: number) => (inFlight === 1 ? medianWithin(forMs, timeOne) : rate(inFlight, runOne, forMs));
}
