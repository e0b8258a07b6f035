import { RunError, type RunOutcome, type RunResult } from 'spillway';
import type { Cluster } from './cluster.ts';
import type { Scenario } from './scenarios.ts';
import type { World } from './world.ts';

export type Heard = Pick<RunOutcome, 'id' | 'status' | 'value' | 'losses' | 'failure'>;

export interface Plan {
  readonly scenario: Scenario;
  /** `keyed` submits the same key from two places. `pair` submits two runs in one tick, which share a batch. */
  readonly start: 'run' | 'submit' | 'keyed' | 'pair';
  readonly cancelAfterMs?: number;
  /** It is resumed a while later. */
  readonly pauseAfterMs?: number;
  readonly delayMs?: number;
  /** Longer than any run takes, and shorter than a step of the clock. */
  readonly deadlineMs?: number;
}

/** What a user has been told about one run. */
export interface Receipt {
  readonly scenario: Scenario;
  readonly id: string;
  readonly heard: Heard;
  readonly wasCancelled: boolean;
  readonly key?: string;
}

/** Whether a fault has ended the run, as opposed to its own handlers. */
export function isStruckDown({ failure }: Heard): boolean {
  return ['crashed', 'damaged', 'deadline'].includes(failure?.kind ?? '');
}

export function hear(result: Promise<RunResult>): Promise<Heard> {
  return result.catch((error: unknown) => {
    if (!(error instanceof RunError)) throw error;
    return { id: error.runId, status: error.status, value: undefined, losses: error.losses, failure: error.failure };
  });
}

/** Carries out a plan through the public API. */
export class User {
  /** For the report, if it never comes. */
  readonly awaiting = new Set<string>();

  constructor(
    private readonly world: World,
    private readonly cluster: Cluster,
    private readonly plan: Plan,
    private readonly name: string,
  ) {}

  act(): Promise<Receipt[]> {
    return this.carryOut().catch((error: unknown) => this.world.expectDamage(error) ?? []);
  }

  private async carryOut(): Promise<Receipt[]> {
    const { scenario, start, deadlineMs, delayMs } = this.plan;
    const { delays, timeline } = this.world;
    const began = timeline.calendar.now();
    const { pipeline, input } = scenario;
    if (start === 'run') {
      const heard = await this.call(`run ${pipeline}`, (runtime) =>
        hear(runtime.run(pipeline, input, { deadlineMs, delayMs })),
      );
      if (delayMs) delays.requireNotEarly(heard.id, began + delayMs);
      return [await this.followUp(heard, false)];
    }
    const key = start === 'keyed' ? this.name : undefined;
    const submit = async (count: number) => {
      const ids = await this.call(`submit ${pipeline}`, (runtime) =>
        Promise.all(Array.from({ length: count }, () => runtime.submit(pipeline, input, { key, deadlineMs, delayMs }))),
      );
      if (delayMs) for (const id of ids) delays.accepted(id, began, delayMs);
      return ids;
    };
    if (start !== 'keyed') {
      const ids = await submit(start === 'pair' ? 2 : 1);
      return Promise.all(ids.map((id, at) => this.see(id, at === 0 ? this.plan.cancelAfterMs : undefined)));
    }
    const again = this.world.sleep(this.world.dice.scaled(1, 1000) - 1).then(() => submit(1));
    again.catch(() => undefined);
    const [id = ''] = await submit(1);
    const [receipt, [other]] = await Promise.all([this.see(id, this.plan.cancelAfterMs), again]);
    this.world.require(id === other, () => `R3: one key gave the runs ${id} and ${other}.`);
    return [{ ...receipt, key }];
  }

  private async see(id: string, cancelAfterMs: number | undefined): Promise<Receipt> {
    const cancel = async (afterMs: number) => {
      await this.world.sleep(afterMs);
      return this.call(`cancel ${id}`, (runtime) => runtime.cancel(id));
    };
    const [heard, status] = await Promise.all([
      this.call(`result ${id}`, (runtime) => hear(runtime.result(id)), true),
      cancelAfterMs === undefined ? undefined : cancel(cancelAfterMs),
      cancelAfterMs === undefined ? this.pauseAndResume(id) : undefined,
    ]);
    this.world.require(
      (status ?? heard.status) === heard.status,
      () => `F6: cancel said that ${id} was ${status}, and its caller heard ${heard.status}.`,
    );
    return this.followUp(heard, status === 'cancelled');
  }

  private async pauseAndResume(id: string): Promise<void> {
    const { world, plan } = this;
    if (plan.pauseAfterMs === undefined) return;
    await world.sleep(plan.pauseAfterMs);
    if ((await this.call(`pause ${id}`, (runtime) => runtime.pause(id))) !== 'paused') return;
    await world.sleep(world.dice.scaled(1, 3000));
    // A call that is repeated must not resume a run that has failed since.
    await this.call(
      `resume ${id}`,
      async (runtime) => (await runtime.inspect(id)).status === 'paused' && runtime.resume(id),
    );
  }

  private async followUp(first: Heard, wasCancelled: boolean): Promise<Receipt> {
    const { scenario } = this.plan;
    const { id } = first;
    this.world.witness.saw(`the caller of ${id}`, first.value);
    const receipt = { scenario, id, heard: first, wasCancelled };
    if (scenario.letters === 'leave' || wasCancelled || isStruckDown(first)) return receipt;
    const { items } = await this.call(`list ${id}`, (runtime) => runtime.deadLetters.list({ run: id }));
    this.world.require(items.length > 0, () => `D2: ${id} was ${first.status}, and has no letter.`);
    const ids = items.map((letter) => letter.id);
    const replay = async (some: string[]): Promise<Heard> => {
      const [outcome] = await this.call(`replay ${some.join()}`, (runtime) => runtime.deadLetters.replay(some));
      this.world.witness.saw(`the replayer of ${id}`, outcome?.value);
      return outcome ?? first;
    };
    let heard = first;
    if (scenario.letters === 'discard') await this.call(`discard ${id}`, (runtime) => runtime.deadLetters.discard(ids));
    else if (scenario.letters === 'replay') heard = await replay(ids);
    else if (scenario.letters === 'replayFromTwoPlaces') [heard] = await Promise.all([replay(ids), replay(ids)]);
    else for (const letter of ids) heard = await replay([letter]);
    return { ...receipt, heard };
  }

  private readonly call: Cluster['call'] = async (what, ask, mustOutlastOutages) => {
    this.awaiting.add(what);
    const answer = await this.cluster.call(what, ask, mustOutlastOutages);
    this.awaiting.delete(what);
    return answer;
  };
}
