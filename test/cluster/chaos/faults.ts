import { randomInt } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { logsStreamOf, type NatsCluster, type NatsServer } from '../../support/nats-server.ts';
import type { Started } from '../../support/processes.ts';
import type { Crew } from '../crew.ts';
import { pick } from '../pick.ts';

/** The journals' leader is killed most often. */
const streams = ['logs', 'queues', 'logs', 'runs'].map((kind) => logsStreamOf().replace(/logs$/, kind));
const catchUpMs = 40_000;
const mostStarts = 3;

export interface Targets {
  readonly cluster: NatsCluster;
  readonly crew: Crew;
  readonly workers: Started[];
  readonly leaseMs: number;
  isBusy(): boolean;
}

/** Breaks things and mends them. It counts only the faults that land while runs are in flight. */
export class Faults {
  readonly counts = { workerKills: 0, shortFreezes: 0, freezesPastLease: 0, leaderKills: 0 };
  /** Servers that came back but stayed behind, and were started once more, as a probe would have them be. */
  readonly stuckServers: string[] = [];
  private leadersKilled = 0;

  constructor(private readonly targets: Targets) {}

  /** Faults of every kind, which overlap at random within about `spanMs`. Resolves when all is mended. */
  async round(spanMs: number): Promise<void> {
    const pause = (share: number): Promise<void> => sleep(500 + randomInt(Math.ceil(spanMs * share)));
    const inTurn = async (share: number, ...faults: (() => Promise<void>)[]): Promise<void> => {
      for (const fault of faults) await pause(share).then(fault);
    };
    const { leaseMs } = this.targets;
    await Promise.all([
      inTurn(
        0.25,
        () => this.killWorker(),
        () => this.killWorker(),
      ),
      inTurn(
        0.15,
        () => this.freeze('shortFreezes', leaseMs / 4),
        () => this.freeze('freezesPastLease', leaseMs * 1.5),
      ),
      inTurn(0.4, () => this.killLeader()),
    ]);
  }

  private count(fault: keyof Faults['counts']): void {
    if (this.targets.isBusy()) this.counts[fault]++;
  }

  private async killWorker(): Promise<void> {
    const { workers, crew } = this.targets;
    const [victim] = workers.splice(randomInt(workers.length), 1);
    victim?.child.kill('SIGKILL');
    this.count('workerKills');
    workers.push(await crew.start());
  }

  private async freeze(fault: keyof Faults['counts'], forMs: number): Promise<void> {
    const { workers } = this.targets;
    const { child } = pick(workers, randomInt(workers.length));
    child.kill('SIGSTOP');
    this.count(fault);
    await sleep(forMs);
    child.kill('SIGCONT');
  }

  private async killLeader(): Promise<void> {
    const server = await this.targets.cluster.killLeader(pick(streams, this.leadersKilled++));
    this.count('leaderKills');
    // Sometimes it is back before the election, and sometimes after.
    await sleep(randomInt(5000));
    // Three replicas bear the loss of one, so the next must wait until this one has caught up.
    for (let starts = 1; ; starts++) {
      await server.restart();
      const complaint = await complaintOf(server);
      if (!complaint) return;
      if (starts === mostStarts) throw new Error(`A restarted server did not catch up: ${complaint}`);
      this.stuckServers.push(complaint);
    }
  }
}

/** What the server's health check says, if it has not passed in time. */
async function complaintOf({ monitorUrl }: NatsServer): Promise<string | undefined> {
  for (const deadline = Date.now() + catchUpMs; ; await sleep(250)) {
    const health = await fetch(`${monitorUrl}/healthz`);
    const text = await health.text();
    if (health.ok) return undefined;
    if (Date.now() > deadline) return text;
  }
}
