import type { Wire } from '@spillway/executor';
import { sleep } from '@spillway/base';

const probeEveryMs = 200;

/** Tells a worker that has died from one that was only disconnected or frozen. At first the two look alike. */
export class LostWorkers {
  private readonly verdicts = new Map<string, Promise<boolean>>();
  private isClosed = false;

  constructor(private readonly wire: Wire) {}

  /** Resolves with false as soon as it answers, and with true once it has not for a lease. Never rejects. */
  hasDied(worker: string): Promise<boolean> {
    // Without a cluster there is no connection to lose.
    if (!this.wire.engine.clustered) return Promise.resolve(true);
    const verdict = this.verdicts.get(worker) ?? this.watch(worker).finally(() => this.verdicts.delete(worker));
    this.verdicts.set(worker, verdict);
    return verdict;
  }

  /** Those who wait are answered with true, so their runs must have been given up. */
  close(): void {
    this.isClosed = true;
  }

  private async watch(worker: string): Promise<boolean> {
    const { engine, clock, leaseMs } = this.wire;
    let since = clock.now();
    while (!this.isClosed) {
      const liveness = await engine.presence.probe(worker).catch(() => undefined);
      if (liveness === 'alive') return false;
      // It is this process that is cut off.
      if (!liveness) since = clock.now();
      else if (clock.now() - since >= leaseMs) break;
      await sleep(clock, probeEveryMs);
    }
    return true;
  }
}
