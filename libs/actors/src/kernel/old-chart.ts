import { transition, type AnyStateMachine } from 'xstate';

/** Drives a machine that has no context or guards by XState's own `transition`, asked once for each state and event. */
export class Chart {
  private readonly known = new Map<string, Map<string, string>>();

  constructor(readonly machine: AnyStateMachine) {}

  /** Throws if the chart has no such transition, which is a fault of the supervisor. */
  next(state: string, event: string): string {
    return this.known.get(state)?.get(event) ?? this.learn(state, event);
  }

  private learn(state: string, event: string): string {
    const snapshot = this.machine.resolveState({ value: state, context: {} });
    if (snapshot.status !== 'active' || !snapshot.can({ type: event })) {
      throw new Error(`The ${this.machine.id} chart has no transition from ${state} on ${event}.`);
    }
    const next = transition(this.machine, snapshot, { type: event })[0].value as string;
    this.known.set(state, (this.known.get(state) ?? new Map<string, string>()).set(event, next));
    return next;
  }
}
