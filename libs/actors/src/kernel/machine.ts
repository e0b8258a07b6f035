import type { Chart, ChartState } from './chart.ts';

interface Event {
  readonly type: string;
}

/** Where a machine is in its chart. It is an object of its own, since V8 reads fields faster where it sees only one class. */
class Position {
  destination: ChartState;
  isBusy = false;
  /** The events that were raised while it was busy. There is rarely more than one. */
  raised: Event | undefined;
  raisedLater: Event[] | undefined;

  constructor(public state: ChartState) {
    this.destination = state;
  }

  takeRaised(): Event | undefined {
    const { raised } = this;
    this.raised = this.raisedLater?.shift();
    return raised;
  }

  step(event: Event, machine: object): void {
    const { doBefore, target, doAfter } = this.state.next(event, machine);
    this.destination = target;
    doBefore?.(machine, event);
    this.state = target;
    doAfter?.(machine, event);
  }
}

/**
 * Runs a chart. Its actions and guards are the subclass's methods of the same names, and each is given the event.
 * A subclass says `implements Effects<typeof chart.config>`, so that one which is missing is a type error.
 */
export abstract class Machine<E extends Event, S extends string = string> {
  declare private readonly chartPosition: Position;

  /** The initial state's entry actions are not carried out. */
  constructor(chart: Chart) {
    this.chartPosition = new Position(chart.initial);
  }

  get state(): S {
    return this.chartPosition.state.name as S;
  }

  get hasEnded(): boolean {
    return this.chartPosition.state.isFinal;
  }

  /** Inside a transition's action, the state that it leads to. */
  protected get nextState(): S {
    return this.chartPosition.destination.name as S;
  }

  /** Handles the event now or, from inside an action, once the present event has been handled. */
  handle(event: E): void {
    const position = this.chartPosition;
    if (position.isBusy) {
      if (position.raised) (position.raisedLater ??= []).push(event);
      else position.raised = event;
      return;
    }
    position.isBusy = true;
    try {
      for (let next: Event | undefined = event; next; next = position.takeRaised()) {
        try {
          position.step(next, this);
        } catch (error) {
          this.recover(error);
        }
      }
    } finally {
      position.isBusy = false;
      position.raised = position.raisedLater = undefined;
    }
  }

  /** Whether its present state has a transition for events of this type. */
  protected accepts(type: string): boolean {
    return this.chartPosition.state.accepts(type);
  }

  /** An action or a guard has thrown, and the rest of its step is left out. */
  protected recover(error: unknown): void {
    throw error;
  }
}
