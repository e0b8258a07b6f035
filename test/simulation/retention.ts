import { encodeMessage } from '@spillway/engine';
import { isFinalState } from '@spillway/history';
import { letterOf } from './audit.ts';
import { hourMs } from './pipelines.ts';
import type { Process } from './process.ts';
import type { Receipt } from './user.ts';
import { leaseMs, type World } from './world.ts';

const mostSweeps = 6;

/** Lets the runs grow old: all must go but those with open letters, every letter must stay whole, and what has gone must stay gone. */
export async function checkRetention(world: World, { runtime }: Process, receipts: readonly Receipt[]): Promise<void> {
  const letters = async () => {
    const { items } = await runtime.deadLetters.list({ limit: 1000 });
    return items.flatMap((one) => (world.isDamaged(one.runId) ? [] : [`${one.id} ${letterOf(one)}`])).sort();
  };
  const listed = async () => (await runtime.runs({ limit: 1000 })).items.filter(({ id }) => !world.isDamaged(id));
  const sweepUntilNone = async (isOverdue: (run: Awaited<ReturnType<typeof listed>>[number]) => boolean) => {
    let overdue: string[] = [];
    for (let sweeps = 1; sweeps <= mostSweeps && (sweeps === 1 || overdue.length > 0); sweeps++) {
      world.leap(8 * 24 * hourMs);
      await world.sleep(700);
      overdue = (await listed()).filter(isOverdue).map((run) => run.id);
    }
    world.require(overdue.length === 0, () => `Retention never removes ${overdue.join(', ')}.`);
  };

  const before = await letters();
  await sweepUntilNone((run) => isFinalState(run.status) && run.openLetters === 0);
  const after = await letters();
  const grouped = (await runtime.deadLetters.groups()).reduce((total, { count }) => total + count, 0);
  const { openLetters } = await runtime.overview();
  world.require(
    world.damaged.size > 0 || (grouped === after.length && openLetters === after.length),
    () => `${after.length} letters are open, but the groups have ${grouped} and the overview ${openLetters}.`,
  );
  world.require(String(after) === String(before), () => `D2: retention left\n  ${after}\nof the letters\n  ${before}`);
  if (world.damaged.size === 0 && world.disk.indexSize('delayed') > 0) await sweepUntilNone(() => false);
  world.require(
    world.damaged.size > 0 || world.disk.indexSize('delayed') === 0,
    () => 'A run that no longer waits is still in the index of delayed runs.',
  );
  if (world.damaged.size > 0 || !world.dice.chance(0.3)) return;

  // A repeated offer of a task may still wait for a slot, behind others that their supervisor has to disown first.
  await world.sleep(3 * leaseMs);
  const kept = new Set((await listed()).map(({ id }) => id));
  const { calls } = world.witness;
  world.trace.add('disk', 'brings back what was removed');
  const batches = world.disk.bringBack();
  const back = receipts.filter(({ id }) => !kept.has(id) && batches.some((batch) => id.startsWith(`${batch}-`)));
  for (const { id, scenario } of back) {
    const batch = id.slice(0, id.lastIndexOf('-'));
    if (world.dice.chance(0.3)) world.server.queues.add(scenario.pipeline, encodeMessage({ batch }));
  }
  await world.sleep(200);
  for (const { id, scenario, key } of back.filter((receipt) => receipt.key !== undefined)) {
    await runtime.submit(scenario.pipeline, scenario.input, { key, delayMs: 1000 * hourMs });
    const { status } = await runtime.inspect(id);
    const isNew = status === 'pending' && (await runtime.cancel(id)) === 'cancelled';
    world.require(isNew, () => `R3: a removed run answered for its key, as ${status}: ${id}.`);
  }
  await sweepUntilNone(({ id }) => !kept.has(id));
  world.require(world.witness.calls === calls, () => 'A run that had been removed was run again.');
  world.require(String(await letters()) === String(after), () => 'Runs that came back have changed the letters.');
}
