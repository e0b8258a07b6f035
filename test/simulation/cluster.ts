import { UsageError } from '@spillway/base';
import { isEngineError } from '@spillway/engine';
import type { Runtime } from 'spillway';
import { buildPipelines, type PipelineName } from './pipelines.ts';
import { Process } from './process.ts';
import type { World } from './world.ts';

const died = Symbol('died');

/** The workers and clients. Each that exits is replaced, as by a service manager. */
export class Cluster {
  private readonly processes: Process[] = [];
  private isStopping = false;
  private readonly placement: 'auto' | 'remote';

  constructor(
    private readonly world: World,
    private readonly pipelines: readonly PipelineName[],
  ) {
    this.placement = world.dice.pick(['auto', 'remote']);
  }

  get living(): Process[] {
    return this.processes.filter(({ state }) => state !== 'dead' && state !== 'stranded');
  }

  async start(role: 'worker' | 'client'): Promise<Process> {
    const { world, placement } = this;
    const { dice } = world;
    const options = { placement, concurrency: dice.pick([2, 4, 512]), drainMs: dice.pick([0, 200, 3000]) };
    const names = role === 'worker' ? this.pipelines : [];
    const id = `${role[0]}${this.processes.length + 1}`;
    const started = new Process(world, id, (clock) => buildPipelines(names, { world, clock, worker: id }), options);
    this.processes.push(started);
    world.trace.add(id, `starts ${JSON.stringify(options)}`);
    void started.died.then(async () => {
      await world.sleep(dice.scaled(10, 1500));
      if (!this.isStopping) await this.start(role);
    });
    await Promise.race([started.start(), started.died]);
    if (role === 'worker') world.dates.noteNewWorker();
    return started;
  }

  /**
   * Makes a call as a user would: in any process, and again elsewhere if that one exits or the call is refused for the
   * moment. An outage must not end a wait for a run that has been accepted, so with `mustOutlastOutages` it is an error.
   */
  async call<T>(what: string, ask: (runtime: Runtime) => Promise<T>, mustOutlastOutages = false): Promise<T> {
    const { world } = this;
    for (; ; await world.sleep(200)) {
      const serving = this.processes.filter(({ state }) => state === 'serving');
      if (serving.length === 0) continue;
      const caller = world.dice.pick(serving);
      world.trace.add(caller.id, `calls ${what}`);
      try {
        const answer = await new Promise<T | typeof died>((resolve, reject) => {
          void caller.died.then(() => resolve(died));
          caller.enter(() => void ask(caller.runtime).then(resolve, reject));
        });
        if (answer !== died) return answer;
      } catch (error) {
        world.trace.add(caller.id, `is refused ${what}: ${String(error)}`);
        const isClosed = isEngineError(error, 'closed') || isUsage(error, /is closed/);
        const isOutage = isEngineError(error, 'unavailable') || isUsage(error, /^No worker has/);
        if (caller.state === 'serving' ? !isOutage || mustOutlastOutages : !isOutage && !isClosed) throw error;
      }
    }
  }

  async stop(): Promise<void> {
    this.isStopping = true;
    for (const one of this.living) one.drain();
    await Promise.all(this.processes.map((one) => one.died));
  }
}

function isUsage(error: unknown, message: RegExp): boolean {
  return error instanceof UsageError && message.test(error.message);
}
