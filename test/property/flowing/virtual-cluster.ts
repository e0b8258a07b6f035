import { sleep, type Clock } from '@spillway/base';
import fc from 'fast-check';
import type { Runtime } from 'spillway';
import { Process } from '../../simulation/process.ts';
import { World } from '../../simulation/world.ts';
import type { Scenario } from '../random-graphs.ts';
import { Subject, type Call, type Wait } from '../subject.ts';

/** Less than the time of a generated timein. */
const longestMs = 1_800_000;
const pacesMs = [150, 0, 20, 700, 60, 300, 5];

export interface TimedCall extends Call {
  readonly key: string;
  readonly startedAt: number;
  /** When it answered or was aborted. */
  endedAt?: number;
  hasAnswered?: boolean;
}

/** Once there have been so many calls for each row of the input, the worker that makes the next is replaced `afterMs` later, and replaced. */
export interface Takeover {
  readonly callsPerRow: number;
  readonly afterMs: number;
  readonly how: 'killed' | 'drained';
}

export interface Conditions {
  /** For the network, the disk and the placing of tasks. */
  readonly seed: number;
  readonly workers: number;
  readonly takeovers: readonly Takeover[];
}

const takeovers = fc.record({
  callsPerRow: fc.nat(600).map((n) => n / 100),
  afterMs: fc.nat(400),
  how: fc.constantFrom('killed', 'drained'),
});

/** Too few workers are lost for a unit to fail as crashed. */
export function conditions(mostTakeovers: 0 | 3): fc.Arbitrary<Conditions> {
  return fc.record({
    seed: fc.noShrink(fc.nat(9999)),
    workers: fc.constantFrom(1, 1, 2),
    takeovers: fc.array(takeovers, { maxLength: mostTakeovers }),
  });
}

/** Simulated workers that run one generated graph. Each handler takes virtual time, which differs by node and by row. */
export class VirtualCluster {
  readonly calls: TimedCall[] = [];
  /** When each worker was stopped. */
  readonly stoppedAt: number[] = [];
  private readonly world: World;
  private readonly subjects: Subject[] = [];
  private faults = { stage: 0, heldStages: new Map<string, number>() };
  private started = 0;

  constructor(
    private readonly scenario: Scenario,
    private readonly given: Conditions,
  ) {
    this.world = new World(given.seed, {});
  }

  /** Lets time pass until `story`, which is given a client, has ended. */
  async play<T>(story: (client: Runtime) => Promise<T>): Promise<T> {
    const { timeline } = this.world;
    const tell = async (): Promise<T> => {
      await Promise.all(Array.from({ length: this.given.workers }, () => this.startWorker()));
      const client = new Process(this.world, 'client', () => [], {});
      await client.start();
      return story(client.runtime);
    };
    let hasEnded = false;
    const told = tell().finally(() => (hasEnded = true));
    told.catch(() => undefined);
    await timeline.runUntil(() => hasEnded || timeline.now() > longestMs);
    if (!hasEnded) throw new Error(`It hangs: the last call began at ${this.calls.at(-1)?.startedAt} ms.`);
    return told;
  }

  /** Inside the nodes at the paths `except`, the faults stay as they are. */
  mend(stage: number, except: readonly string[] = []): void {
    const { stage: before, heldStages } = this.faults;
    this.faults = { stage, heldStages: new Map(except.map((path) => [path, heldStages.get(path) ?? before])) };
    for (const subject of this.subjects) Object.assign(subject, this.faults);
  }

  private async startWorker(): Promise<void> {
    const { dice } = this.world;
    const pipelinesOn = (clock: Clock) => {
      const subject = new Subject(
        this.scenario.graph,
        this.waitOn(clock, () => worker),
      );
      Object.assign(subject, this.faults);
      this.subjects.push(subject);
      return [subject.pipeline];
    };
    const options = { placement: dice.pick(['auto', 'remote'] as const), drainMs: dice.pick([0, 500]) };
    const worker: Process = new Process(this.world, `w${++this.started}`, pipelinesOn, options);
    void worker.died.then(() => this.stoppedAt.push(this.now));
    await worker.start();
  }

  private get now(): number {
    return this.world.timeline.calendar.now();
  }

  private waitOn(clock: Clock, worker: () => Process): Wait {
    return async (call, number, { idempotencyKey, signal }) => {
      const timed: TimedCall = { ...call, key: idempotencyKey, startedAt: this.now };
      const end = (): void => void (timed.endedAt ??= this.now);
      for (const takeover of this.given.takeovers)
        if (Math.floor(takeover.callsPerRow * this.scenario.input.length) === this.calls.length)
          void this.stop(worker(), takeover);
      this.calls.push(timed);
      signal.addEventListener('abort', end);
      const paceMs = pacesMs[(this.scenario.pace + Number(/\d+/.exec(call.node.name))) % pacesMs.length] as number;
      // Thousands of rows, one at a time, would outlast the test.
      const isInTurn = ['source', 'reduce'].includes(call.node.kind) && this.scenario.input.length > 100;
      if (paceMs > 0 && (!isInTurn || number % 100 === 0)) await sleep(clock, paceMs * (1 + (number % 3)));
      signal.removeEventListener('abort', end);
      timed.hasAnswered = !signal.aborted;
      end();
    };
  }

  private async stop(worker: Process, { afterMs, how }: Takeover): Promise<void> {
    await Promise.all([this.world.sleep(afterMs), this.startWorker()]);
    this.stoppedAt.push(this.now);
    if (how === 'killed') worker.kill(100);
    else worker.drain();
  }
}
