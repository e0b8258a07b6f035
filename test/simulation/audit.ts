import { numbersIn } from '@spillway/base';
import { isFinalState, pathPattern } from '@spillway/history';
import type { DeadLetter } from 'spillway';
import { JournalReader } from '../../libs/runtime/src/queries/journal-reader.ts';
import type { Process } from './process.ts';
import type { Scenario } from './scenarios.ts';
import { hear, isStruckDown, type Heard, type Receipt } from './user.ts';
import { unmarked } from './witness.ts';
import type { World } from './world.ts';

/** R4: two restarts before a unit runs apart, then three crashes. */
const lossesBeforeCrashed = 5;

/** All that a user can learn of how a run ended, less what may differ between two correct runs. */
export interface Outcome {
  readonly end: string;
  readonly revision: number;
  readonly letters: string[];
  readonly children: string[];
}

function endOf({ status, value, losses, failure }: Heard): string {
  const counts = new Map<string, number>();
  for (const { kind, path, count } of losses) {
    const key = `${kind} at ${pathPattern(path)}`;
    counts.set(key, (counts.get(key) ?? 0) + count);
  }
  // A map whose rows flow cuts its chunks by its handler's pace.
  const place = failure?.path.replace(/^(flowing\/\w+)\/\d+$/, '$1/*');
  const cause = failure && `${failure.kind} at ${place}, attempt ${failure.attempt}`;
  return `${status} ${unmarked({ cause, losses: [...counts].sort(), value })}`;
}

export function letterOf({ path, input, failures }: DeadLetter): string {
  return `${pathPattern(path)} ${unmarked(input)}, attempts ${failures.map(({ attempt }) => attempt).join()}`;
}

/** Reads the store from a fresh process once all is quiet, and holds it against what users and handlers saw. */
export class Audit {
  constructor(
    private readonly world: World,
    private readonly auditor: Process,
    private readonly workersLost: number,
    /** Undefined for the run that finds out what to expect. */
    private readonly expected: ReadonlyMap<Scenario, Outcome> | undefined,
  ) {}

  async check(receipts: readonly Receipt[]): Promise<Outcome[]> {
    const { world } = this;
    const { runtime } = this.auditor;
    const listed = (await runtime.runs({ limit: 1000 })).items;
    const letters = (await runtime.deadLetters.list({ limit: 1000 })).items;
    const children = listed.filter(({ parent }) => parent !== undefined);
    for (const id of new Set([...[...receipts, ...listed].map((run) => run.id), ...world.witness.runs])) {
      if (world.isDamaged(id)) continue;
      await this.checkJournal(id);
      const times = listed.filter((run) => run.id === id).length;
      world.require(times === 1, () => `The run ${id} is listed ${times} times.`);
    }
    const outcomes: Outcome[] = [];
    for (const receipt of receipts) {
      if (world.violations.length > 0) break;
      const { id } = receipt;
      // A parent's outcome includes its child's, which may be the one that is damaged.
      if (world.isDamaged(id) || (world.damaged.size > 0 && receipt.scenario.pipeline === 'parent')) {
        this.checkDamaged(receipt);
        continue;
      }
      const stored = await this.storedEnd(id);
      const own = letters.filter(({ runId }) => runId === id);
      world.witness.saw(
        `a letter of ${id}`,
        own.map(({ input }) => input),
      );
      const ends: Heard[] = [];
      // A parent that was stopped may have stored a child and not queued it.
      if (!stored.failure)
        for (const child of children) if (child.parent === id) ends.push(await this.storedEnd(child.id));
      const revision = listed.find((run) => run.id === id)?.revision ?? 0;
      const outcome = { end: endOf(stored), revision, letters: own.map(letterOf).sort(), children: ends.map(endOf) };
      outcomes.push(outcome);
      const crashed = [stored, ...ends].some(({ failure }) => failure?.kind === 'crashed');
      this.checkOutcome(receipt, outcome, crashed);
    }
    return outcomes;
  }

  private async storedEnd(id: string): Promise<Heard> {
    const stored = await hear(this.auditor.runtime.result(id));
    this.world.witness.saw(`the journal of ${id}`, stored.value);
    return stored;
  }

  private async checkJournal(id: string): Promise<void> {
    const { world, workersLost } = this;
    const { run } = await new JournalReader(this.auditor.store, this.auditor.id).open(id);
    world.require(isFinalState(run.status), () => `R1: the queue is empty, and ${id} is still ${run.status}.`);
    for (const { path, commits, detail } of run.actors.values()) {
      const done = commits.flatMap(({ fate, rows }) => (fate === 'done' ? numbersIn(rows) : []));
      world.require(new Set(done).size === done.length, () => `R1: ${id} committed a row of ${path} twice.`);
      world.require(workersLost > 0 || !detail.restarts, () => `R4: ${id} restarted ${path}, and no worker was lost.`);
    }
  }

  /** Damage may fail a run, by name. It must never change a result. */
  private checkDamaged({ id, scenario, heard, wasCancelled }: Receipt): void {
    if (wasCancelled || isStruckDown(heard)) return;
    const [told, expected] = [endOf(heard), this.expected?.get(scenario)?.end];
    this.world.require(told === expected, () => `Damage changed the end of ${id} to\n  ${told}\nfrom\n  ${expected}`);
  }

  private checkOutcome({ id, scenario, heard, wasCancelled }: Receipt, outcome: Outcome, crashed: boolean): void {
    const { world, workersLost } = this;
    const told = endOf(heard);
    if (heard.failure?.kind === 'deadline')
      return world.require(world.dates.isInDoubt, () => `${id} missed a deadline that had not passed.`);
    if (crashed) {
      const isFair = workersLost >= lossesBeforeCrashed;
      return world.require(isFair, () => `R4: ${id} failed as crashed after ${workersLost} lost workers.`);
    }
    world.require(told === outcome.end, () => `The caller of ${id} heard\n  ${told}\nbut it is\n  ${outcome.end}`);
    if (wasCancelled || !this.expected) return;
    const [found, expected] = [JSON.stringify(outcome), JSON.stringify(this.expected.get(scenario))];
    world.require(found === expected, () => `The outcome of ${id} is\n  ${found}\nbut with no faults\n  ${expected}`);
  }
}
