import type { Chart, ChartState } from './chart.ts';

type Actions<E> = Readonly<Record<string, (event: E) => void>>;

/**
 * Runs a chart. Its actions and guards are the subclass's methods of the same names, and each is given the event.
 * A subclass says `implements Effects<typeof chart.config>`, so that one which is missing is a type error.
 */
export abstract class Machine<E extends { readonly type: string }, S extends string = string> {
  private current: ChartState;
  private destination: ChartState;
  private isBusy = false;
  /** The events that were raised while it was busy. There is rarely more than one. */
  private raised: E | undefined;
  private raisedLater: E[] | undefined;

  /** The initial state's entry actions are not carried out. */
  constructor(chart: Chart) {
    this.current = this.destination = chart.initial;
  }

  get state(): S {
    return this.current.name as S;
  }

  get hasEnded(): boolean {
    return this.current.isFinal;
  }

  /** Inside a transition's action, the state that it leads to. */
  protected get nextState(): S {
    return this.destination.name as S;
  }

  /** Handles the event now or, from inside an action, once the present event has been handled. */
  handle(event: E): void {
    if (this.isBusy) {
      if (this.raised) (this.raisedLater ??= []).push(event);
      else this.raised = event;
      return;
    }
    this.isBusy = true;
    try {
      for (let next: E | undefined = event; next; next = this.takeRaised()) this.take(next);
    } finally {
      this.isBusy = false;
    }
  }

  /** Whether its present state has a transition for events of this type. */
  protected accepts(type: string): boolean {
    return this.current.accepts(type);
  }

  /** An action or a guard has thrown, and the rest of its step is left out. */
  protected recover(error: unknown): void {
    this.raised = this.raisedLater = undefined;
    throw error;
  }

  private takeRaised(): E | undefined {
    const { raised } = this;
    this.raised = this.raisedLater?.shift();
    return raised;
  }

  private take(event: E): void {
    const actions = this as unknown as Actions<E>;
    try {
      const { before, target, after } = this.current.next(event, this);
      this.destination = target;
      for (const name of before) (actions[name] as (event: E) => void).call(this, event);
      this.current = target;
      for (const name of after) (actions[name] as (event: E) => void).call(this, event);
    } catch (error) {
      this.recover(error);
    }
  }
}
