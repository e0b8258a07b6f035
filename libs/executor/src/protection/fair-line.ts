import type { Cancel } from '@spillway/base';
import { firstOf, type Waiter } from './waiter.ts';

type Runs = Map<string, Set<Waiter>>;

/** Urgent calls and the rest take turns, and so do the runs of each, so that no run waits behind another's backlog. */
export class FairLine {
  size = 0;
  private readonly urgent: Runs = new Map();
  private readonly patient: Runs = new Map();
  private wasUrgent = false;

  get next(): Waiter | undefined {
    const isUrgent = this.urgent.size > 0 && (!this.wasUrgent || this.patient.size === 0);
    const run = firstOf(isUrgent ? this.urgent : this.patient);
    return run && firstOf(run);
  }

  get urgentWaiters(): Waiter[] {
    return [...this.urgent.values()].flatMap((run) => [...run]);
  }

  add(waiter: Waiter): Cancel {
    const runs = this.runsOf(waiter);
    const run = runs.get(waiter.runId) ?? new Set();
    runs.set(waiter.runId, run.add(waiter));
    this.size++;
    return () => {
      if (!run.delete(waiter)) return;
      this.size--;
      if (run.size === 0) runs.delete(waiter.runId);
    };
  }

  /** Sends the waiter's run to the back. */
  served(waiter: Waiter): void {
    const runs = this.runsOf(waiter);
    const run = runs.get(waiter.runId);
    this.wasUrgent = waiter.isUrgent;
    if (run && runs.delete(waiter.runId)) runs.set(waiter.runId, run);
  }

  private runsOf({ isUrgent }: Waiter): Runs {
    return isUrgent ? this.urgent : this.patient;
  }
}
