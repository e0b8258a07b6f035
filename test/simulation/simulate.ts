import { setImmediate as nextTurn } from 'node:timers/promises';
import { isFinalState } from '@spillway/history';
import { Audit, type Outcome } from './audit.ts';
import { Cluster } from './cluster.ts';
import { Faults } from './faults.ts';
import { hourMs } from './pipelines.ts';
import { checkRetention } from './retention.ts';
import { scenarios, type Scenario } from './scenarios.ts';
import type { Trace } from './trace.ts';
import { User, type Plan } from './user.ts';
import { World, type Sabotage } from './world.ts';

/** Once the faults are over, everything must end within this. */
const recoveryMs = 90_000;
const minuteMs = 60_000;

export interface Report {
  readonly violations: readonly string[];
  readonly outcomes: readonly Outcome[];
  readonly trace: Trace;
}

const faultless = new Map<Scenario, Outcome>();

/** How a scenario ends when nothing goes wrong. */
export async function faultlessOutcome(scenario: Scenario): Promise<Outcome> {
  if (!faultless.has(scenario)) {
    const cancelAfterMs = scenario.pipeline === 'stuck' ? 1000 : undefined;
    const { violations, outcomes } = await play(new World(0, {}), [{ scenario, start: 'submit', cancelAfterMs }]);
    if (violations.length > 0) throw new Error(`${scenario.pipeline} fails with no faults: ${violations.join('\n')}`);
    faultless.set(scenario, outcomes[0] as Outcome);
  }
  return faultless.get(scenario) as Outcome;
}

/** Runs one seed: its users and its faults, then recovery, then the audit. */
export async function simulate(seed: number, sabotage: Sabotage = {}): Promise<Report> {
  const world = new World(seed, sabotage);
  const plans = Array.from({ length: world.dice.between(2, 5) }, () => planBy(world));
  for (const { scenario } of plans) await faultlessOutcome(scenario);
  const deadlineMs = plans.some(needsHours) ? undefined : 30 * minuteMs;
  return play(
    world,
    plans.map((plan) => ({ ...plan, deadlineMs })),
    faultless,
  );
}

/** A short delay becomes a long one if the store's clock is set back. */
function needsHours({ scenario, delayMs }: Plan): boolean {
  return scenario.pipeline === 'sleeper' || delayMs !== undefined;
}

function planBy({ dice, sabotage: { focus } }: World): Plan {
  const scenario = dice.pick(scenarios.filter(({ pipeline }) => pipeline === (focus?.pipeline ?? pipeline)));
  const delayMs = focus
    ? focus.delayMs
    : dice.chance(0.12)
      ? dice.scaled(1, dice.pick([4000, 40_000, 3 * hourMs]))
      : undefined;
  // Only a cancel ends it, and that needs its id.
  if (scenario.pipeline === 'stuck') return { scenario, start: 'keyed', delayMs, cancelAfterMs: dice.between(1, 4000) };
  return {
    scenario,
    start: dice.pick(['run', 'run', 'submit', 'keyed', 'pair']),
    delayMs,
    cancelAfterMs: dice.chance(0.3) ? dice.scaled(1, 3000) : undefined,
    pauseAfterMs: dice.chance(0.5) ? dice.scaled(1, 3000) : undefined,
  };
}

/** Without `expected`, there are no faults. */
async function play(world: World, plans: readonly Plan[], expected?: typeof faultless): Promise<Report> {
  const { timeline, trace, server, dice, violations } = world;
  const cluster = new Cluster(world, [...new Set(plans.map(({ scenario }) => scenario.pipeline))]);
  const faults = new Faults(world, cluster);
  const users = plans.map((plan, at) => new User(world, cluster, plan, `user${at}`));
  let missing = (): string => 'the processes have not started';
  let isQuiet = false;
  let outcomes: Outcome[] | undefined;
  server.observe = (id, event, bytes) => (trace.add(id, event, bytes), faults.noteWrite(id));

  const recover = async (): Promise<void> => {
    if (expected) await faults.strikeAndHeal();
    timeline.at(timeline.now() + recoveryMs, () => violations.push(`R1: long after the last fault, ${missing()}.`));
    if (plans.some(needsHours)) void passHours(world, () => isQuiet);
  };
  const story = async (): Promise<void> => {
    const roles = ['client', 'worker', 'worker', dice.pick(['client', 'worker'] as const)] as const;
    await Promise.all(roles.map((role) => cluster.start(role)));
    missing = () => `no answer has come to: ${users.flatMap((user) => [...user.awaiting]).join(', ')}`;
    const acting = users.map((user) => world.sleep(dice.between(0, dice.pick([10, 3000]))).then(() => user.act()));
    const [receipts] = await Promise.all([Promise.all(acting), recover()]);
    // A run whose journal is damaged cannot be cancelled, so its worker has it until it stops.
    if (world.damaged.size > 0) for (const one of cluster.living) one.drain();
    missing = () => `the work queue still has ${[...server.queues.messages].map(({ id }) => id).join(', ')}`;
    // The next worker may go on from a checkpoint after the damage, and then a run that never ends keeps its message and its call.
    const mustLeave = ({ queue, bytes }: { queue: string; bytes: Uint8Array }): boolean =>
      queue !== 'stuck' || ![...world.damaged].some((batch) => Buffer.from(bytes).includes(batch));
    const queueEmptied = async (): Promise<void> => {
      do await world.sleep(250);
      while ([...server.queues.messages].some(mustLeave) || timeline.now() <= world.lateUntil);
    };
    await queueEmptied();
    const auditor = await cluster.start('client');
    // A submit that was cut short may have left a run that only a sweep will queue.
    const unfinished = async () =>
      (await auditor.runtime.runs()).items.filter(({ id, status }) => !isFinalState(status) && !world.isDamaged(id));
    for (let sweeps = 0; sweeps < 3 && (await unfinished()).length > 0; sweeps++) {
      world.leap(2 * minuteMs);
      await world.sleep(700);
      await queueEmptied();
    }
    const unaborted = () =>
      world.witness.hanging.find(
        ({ unit, worker, signal }) =>
          !signal.aborted &&
          !world.isDamaged(unit.split(' ')[0] as string) &&
          cluster.living.some(({ id }) => id === worker),
      );
    missing = () => `${unaborted()?.unit} has not been aborted on ${unaborted()?.worker}`;
    while (unaborted()) await world.sleep(250);
    isQuiet = true;
    missing = () => 'a stored run has not ended';
    const audit = new Audit(world, auditor, faults.workersLost, expected);
    const found = await audit.check(receipts.flat());
    missing = () => 'the check of retention has not ended';
    if (violations.length === 0) await checkRetention(world, auditor, receipts.flat());
    missing = () => `these have not closed: ${cluster.living.map(({ id }) => id).join(', ')}`;
    await cluster.stop();
    outcomes = found;
  };

  const escaped = (error: unknown): void => void violations.push(`An error escaped: ${(error as Error).stack}`);
  process.on('unhandledRejection', escaped).on('uncaughtException', escaped);
  story().catch(escaped);
  await timeline.runUntil(() => outcomes !== undefined || violations.length > 0).catch(escaped);
  // Unhandled rejections are reported only now.
  await nextTurn();
  process.off('unhandledRejection', escaped).off('uncaughtException', escaped);
  return { violations, outcomes: outcomes ?? [], trace };
}

async function passHours(world: World, isQuiet: () => boolean): Promise<void> {
  for (await world.sleep(1500); !isQuiet(); await world.sleep(1500)) world.leap(hourMs);
}
