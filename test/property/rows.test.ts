import fc from 'fast-check';
import type { RunOutcome } from 'spillway';
import { expect } from 'vitest';
import { allMended } from './behaviour.ts';
import { forAll } from './for-all.ts';
import { nodesIn } from './graph-spec.ts';
import { expectAllowed, openLetters } from './observe.ts';
import { conserving, fewRows, healable, manyRows } from './random-chains.ts';
import { partialReplays } from './random-replays.ts';
import { Subject, type Call } from './subject.ts';

function rowsAccountedFor({ value, losses }: RunOutcome): number {
  return losses.reduce((total, { count }) => total + count, (value as unknown[]).length);
}

/** How often each node's handler has succeeded for each row or key. */
function successes(calls: readonly Call[]): Map<string, number> {
  const counts = new Map<string, number>();
  for (const { node, given, succeeds } of calls) {
    for (const row of succeeds ? given : []) {
      const key = `${node.name} ${JSON.stringify(row)}`;
      counts.set(key, (counts.get(key) ?? 0) + 1);
    }
  }
  return counts;
}

for (const [size, rows, runs] of [
  ['a few rows', fewRows, { embedded: 25, nats: 1 }],
  ['thousands of rows', manyRows, { embedded: 3, nats: 1 }],
] as const) {
  forAll(
    `F8: rows in = rows out + losses in every revision, with ${size}`,
    { embedded: runs.embedded },
    fc.tuple(conserving(rows), partialReplays),
    async ([scenario, partial], site) => {
      const subject = new Subject(scenario.graph, scenario.pace);
      const runtime = await site.worker([subject.pipeline]);

      const first = await runtime.run('p', scenario.input);

      expect(rowsAccountedFor(first)).toBe(scenario.input.length);
      expectAllowed(scenario, first, await openLetters(runtime, first.id));
      for (const { stage, choose } of partial) {
        subject.stage = stage;
        const ids = choose(await openLetters(runtime, first.id)).map(({ id }) => id);
        for (const outcome of await runtime.deadLetters.replay(ids))
          expect(rowsAccountedFor(outcome)).toBe(scenario.input.length);
      }
    },
  );

  forAll(
    `D4: healing gives what a clean run gives, and pays for each row once, with ${size}`,
    runs,
    fc.tuple(healable(rows), partialReplays),
    async ([scenario, partial], site) => {
      const subject = new Subject(scenario.graph, scenario.pace);
      const runtime = await site.worker([subject.pipeline]);
      let outcome: RunOutcome = await runtime.run('p', scenario.input);
      const run = outcome.id;

      for (const { stage, choose } of partial) {
        subject.stage = stage;
        const ids = choose(await openLetters(runtime, run)).map(({ id }) => id);
        outcome = (await runtime.deadLetters.replay(ids))[0] ?? outcome;
      }
      subject.stage = allMended;
      outcome = (await runtime.deadLetters.replay({ run }))[0] ?? outcome;
      const paid = successes(subject.takeCalls());
      const clean = await runtime.run('p', scenario.input, { durable: false });

      // Healed rows form partitions of their own, which changes the order.
      const isPartitioned = nodesIn(scenario.graph).some(({ kind }) => kind === 'partition');
      const shown = ({ value }: RunOutcome) => {
        const lines = (value as unknown[]).map((row) => JSON.stringify(row));
        return isPartitioned ? lines.sort() : lines;
      };
      expect(outcome).toMatchObject({ status: 'succeeded', losses: [] });
      expect(await openLetters(runtime, run)).toEqual([]);
      expect(shown(outcome)).toEqual(shown(clean));
      const overpaid = [...successes(subject.calls)].filter(([row, count]) => paid.get(row) !== count);
      expect(overpaid.map(([row, count]) => `${row}: ${paid.get(row)} calls, not ${count}`)).toEqual([]);
    },
  );
}
