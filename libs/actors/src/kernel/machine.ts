import type { Chart, ChartState } from './chart.ts';

type Actions<E> = Readonly<Record<string, (event: E) => void>>;

/**
 * Runs a chart. Its actions and guards are the subclass's methods of the same names, and each is given the event.
 * A subclass says `implements Effects<typeof chart.config>`, so that one which is missing is a type error.
 */
export abstract class Machine<E extends { readonly type: string }, S extends string = string> {
  private current: ChartState;
  private isBusy = false;
  /** The events that were raised while it was busy. There is rarely more than one. */
  private first: E | undefined;
  private rest: E[] | undefined;

  /** The initial state's entry actions are not carried out. */
  constructor(chart: Chart) {
    this.current = chart.initial;
  }

  get state(): S {
    return this.current.name as S;
  }

  get hasEnded(): boolean {
    return this.current.isFinal;
  }

  /** Handles the event now or, from inside an action, once the present event has been handled. */
  handle(event: E): void {
    if (this.isBusy) {
      if (this.first) (this.rest ??= []).push(event);
      else this.first = event;
      return;
    }
    this.isBusy = true;
    try {
      for (let next: E | undefined = event; next; next = this.takeRaised()) this.take(next);
    } finally {
      this.isBusy = false;
    }
  }

  /** An action or a guard has thrown, and the rest of its step is left out. */
  protected recover(error: unknown): void {
    this.first = this.rest = undefined;
    throw error;
  }

  private takeRaised(): E | undefined {
    const { first } = this;
    this.first = this.rest?.shift();
    return first;
  }

  private take(event: E): void {
    const actions = this as unknown as Actions<E>;
    try {
      const { before, target, after } = this.current.next(event, this);
      for (const name of before) (actions[name] as (event: E) => void).call(this, event);
      this.current = target;
      for (const name of after) (actions[name] as (event: E) => void).call(this, event);
    } catch (error) {
      this.recover(error);
    }
  }
}
