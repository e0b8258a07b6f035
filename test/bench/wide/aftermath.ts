import assert from 'node:assert/strict';
import { clocked, duration, timed, whole } from '../timing.ts';
import { check } from './check.ts';
import { rowsOf, sizes, type Row } from './data.ts';
import type { Door } from './doors.ts';
import { nodesEntry } from './node-kinds.ts';
import { setups } from './setups.ts';
import { allDoubled, isBad, partitionSize } from './work.ts';

const pageSize = 100;

async function replay(door: Door, rows: Row[]): Promise<string> {
  const letters = rows.filter(isBad).length;
  const { ms: runMs, result: run } = await door.run('lossy', rows);
  check(run.value, allDoubled(rows.filter((row) => !isBad(row))));
  const page = await clocked(() => door.letters(run.id, pageSize));
  assert.equal(page.result.items.length, Math.min(letters, pageSize));
  const healMs = await timed(() => door.heal(run.id));
  check((await door.result(run.id)).value, allDoubled(rows));
  return `run ${duration(runMs)}, list ${duration(page.ms)}, replay of ${whole(letters)} ${duration(healMs)}`;
}

async function inspection(door: Door, rows: Row[]): Promise<string> {
  const { result: run } = await door.run('partition-by-pipeline', rows);
  const view = await clocked(() => door.inspect(run.id));
  const states = view.result.children[0]?.children.map(({ state }) => state);
  check(states, Array<string>(Math.ceil(rows.length / partitionSize)).fill('succeeded'));
  const stored = await clocked(() => door.result(run.id));
  check(stored.result.value, allDoubled(rows));
  return `inspect ${duration(view.ms)}, result ${duration(stored.ms)}`;
}

/** What is done with a run once it has ended. */
export const aftermath = Object.entries({ replay, inspection }).flatMap(([name, measure]) =>
  setups.map((setup) => ({
    name: `wide: ${name} (${setup.name})`,
    measure: () =>
      setup.use(nodesEntry, async (door) => {
        if (setup.staysWarm) await measure(door, rowsOf(sizes.large / 10));
        const parts: string[] = [];
        for (const size of Object.values(sizes))
          parts.push(`${whole(size)} rows: ${await measure(door, rowsOf(size))}`);
        return parts.join('; ');
      }),
  })),
);
