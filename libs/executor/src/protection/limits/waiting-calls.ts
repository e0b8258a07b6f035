import type { Cancel } from '@spillway/base';
import { Line } from '../../scheduler/line.ts';
import type { Claim, RankOf } from '../../scheduler/run-share.ts';
import type { Waiter } from '../waiter.ts';
import type { Costs } from './turns.ts';

export interface WaitingCall extends Claim {
  readonly waiter: Waiter;
  readonly costs: Costs;
}

/** The calls of one worker that wait for a list of limits: whose turn it is, and what they weigh. */
export class WaitingCalls {
  readonly urgent = new Set<Waiter>();
  private readonly line: Line<WaitingCall>;
  /** Those of a call whose node has no `cost`. */
  private readonly ones: Costs;
  /** In the order of their coming. */
  private readonly all = new Set<WaitingCall>();
  private lastCosts: Costs;
  /** The weighed call that permits were reserved for. If another took some of them, too few would be left. */
  private promised: WaitingCall | undefined;

  constructor(rankOf: RankOf, limits: number) {
    // Urgent calls get every other permit.
    this.line = new Line(rankOf, 1);
    this.lastCosts = this.ones = Array<number>(limits).fill(1);
  }

  get size(): number {
    return this.line.size;
  }

  get next(): WaitingCall | undefined {
    return this.promised ?? this.line.next;
  }

  /** The costs of the calls, roughly in the order of their turns. With none waiting, those of the last that did. */
  *upcoming(): Iterable<Costs> {
    const { next } = this;
    yield next?.costs ?? this.lastCosts;
    for (const call of this.all) if (call !== next) yield call.costs;
  }

  /** A call that the service has refused goes before the others of its run. */
  add(waiter: Waiter): Cancel {
    const { line, all } = this;
    const { costs = this.ones } = waiter;
    const call: WaitingCall = { task: waiter.task, isOnline: waiter.isUrgent, waiter, costs };
    line.add(call, true, waiter.firstRefusedAt === undefined ? undefined : Infinity);
    all.add(call);
    this.lastCosts = costs;
    if (waiter.isUrgent) this.urgent.add(waiter);
    return () => {
      line.leave(call);
      all.delete(call);
      this.urgent.delete(waiter);
      if (this.promised === call) this.promised = undefined;
    };
  }

  /** Keeps the turn for the call that has it now. */
  promise(): void {
    const { next } = this;
    if (next?.waiter.costs) this.promised = next;
  }

  /** Counts the turn of a call that is about to leave. */
  serve(call: WaitingCall): void {
    if (this.line.next === call) this.line.take();
  }
}
