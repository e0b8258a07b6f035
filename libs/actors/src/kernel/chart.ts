import { createMachine, transition, type AnyStateMachine } from 'xstate';
import { callsTo, type Calls } from './calls.ts';

type OneOrMore<T> = T | readonly T[];

interface TransitionConfig {
  readonly target?: string;
  readonly guard?: string;
  readonly actions?: OneOrMore<string>;
  readonly reenter?: boolean;
}

/** By event. Of several transitions, the first whose guard holds is taken. */
export type Transitions = Readonly<Record<string, string | OneOrMore<TransitionConfig>>>;

export interface StateConfig {
  readonly type?: 'final';
  readonly entry?: OneOrMore<string>;
  readonly exit?: OneOrMore<string>;
  readonly on?: Transitions;
}

/** An XState machine with no context and no nested states, whose actions and guards are names. */
export interface ChartConfig {
  readonly id: string;
  readonly initial: string;
  /** For any state that is not final and takes no transition of its own. Targets start with a dot. */
  readonly on?: Transitions;
  readonly states: Readonly<Record<string, StateConfig>>;
}

type Each<T> = T extends readonly (infer Item)[] ? Item : T;
type Field<T, Name extends string> = T extends Readonly<Record<Name, infer Value>> ? Each<Value> : never;
type Keys<T> = T extends unknown ? keyof T & string : never;
type Values<T> = T extends unknown ? Each<T[keyof T]> : never;
type Ons<C extends ChartConfig> = Field<C | Values<C['states']>, 'on'>;
type ActionOf<C extends ChartConfig> =
  Field<Values<Ons<C>>, 'actions'> | Field<Values<C['states']>, 'entry'> | Field<Values<C['states']>, 'exit'>;

export type StateOf<C extends ChartConfig> = Keys<C['states']>;
export type EventTypeOf<C extends ChartConfig> = Keys<Ons<C>>;

/** The methods that a class must have to run the chart: one for each action and each guard that it names. */
export type Effects<C extends ChartConfig> = Record<ActionOf<C> & string, (event: never) => void> &
  Record<Field<Values<Ons<C>>, 'guard'> & string, (event: never) => boolean>;

/** What one event does. */
export interface Step {
  readonly guard?: undefined;
  /** The actions to carry out in the old state: its exit's, then the transition's. */
  readonly before: readonly string[];
  readonly target: ChartState;
  /** The target's entry actions, if it is entered. */
  readonly after: readonly string[];
  readonly doBefore: Calls | undefined;
  readonly doAfter: Calls | undefined;
}

/** A guard to ask, and what is known to follow from each answer. */
interface Choice {
  readonly guard: string;
  readonly holds: Calls;
  readonly answers: [ifFalse?: Step | Choice | undefined, ifTrue?: Step | Choice | undefined];
}

/** An event as XState is given it. */
interface Question {
  readonly type: string;
  readonly holds: (guard: string) => boolean;
}

/** One state of a chart, and the steps from it that XState has worked out so far. */
export class ChartState {
  readonly isFinal: boolean;
  /** By event, in two lists: a state meets so few that a search is faster than a map. */
  private readonly knownTypes: string[] = [];
  private readonly known: (Step | Choice)[] = [];

  constructor(
    private readonly chart: Chart,
    readonly name: string,
  ) {
    this.isFinal = chart.config.states[name]?.type === 'final';
  }

  accepts(type: string): boolean {
    const { on, states } = this.chart.config;
    return !this.isFinal && (states[this.name]?.on?.[type] ?? on?.[type]) !== undefined;
  }

  /** Asks each guard at most once. An event that the state ignores gives a step that stays and does nothing. */
  next(event: { readonly type: string }, guards: object): Step {
    const first = this.knownFor(event.type);
    let node = first;
    // A bit for each answer so far, so that none need be asked for again.
    let answers = 0;
    let count = 0;
    while (node?.guard !== undefined) {
      const answer = node.holds(guards, event) ? 1 : 0;
      answers |= answer << count++;
      node = node.answers[answer];
    }
    if (node) return node;
    const asked: [Choice, number][] = [];
    for (let choice = first as Choice; asked.length < count;) {
      const answer = (answers >> asked.length) & 1;
      asked.push([choice, answer]);
      choice = choice.answers[answer] as Choice;
    }
    return this.learn(event, guards, asked);
  }

  private knownFor(type: string): Step | Choice | undefined {
    const { knownTypes } = this;
    for (let at = 0; at < knownTypes.length; at++) if (knownTypes[at] === type) return this.known[at];
    return undefined;
  }

  private learn(event: { readonly type: string }, guards: object, asked: [Choice, number][]): Step {
    const { chart, name } = this;
    const keep = <T extends Step | Choice>(node: T): T => {
      const [choice, answer = 0] = asked.at(-1) ?? [];
      if (choice) choice.answers[answer] = node;
      else this.known[this.knownTypes.push(event.type) - 1] = node;
      return node;
    };
    if (this.isFinal) return keep(stepOf([], this, []));
    const { state, actions } = chart.transition(name, event.type, (guard) => {
      const earlier = asked.find(([choice]) => choice.guard === guard)?.[1];
      if (earlier !== undefined) return earlier === 1;
      const choice: Choice = { guard, holds: callsTo([guard]), answers: [] };
      const answer = choice.holds(guards, event) ? 1 : 0;
      asked.push([keep(choice), answer]);
      return answer === 1;
    });
    const entry = [chart.config.states[state]?.entry ?? []].flat();
    const isEntered = state !== name || actions.slice(-entry.length).join() === entry.join();
    const cut = actions.length - (isEntered ? entry.length : 0);
    return keep(stepOf(actions.slice(0, cut), chart.state(state), actions.slice(cut)));
  }
}

function stepOf(before: readonly string[], target: ChartState, after: readonly string[]): Step {
  const [doBefore, doAfter] = [before, after].map((names) => (names.length > 0 ? callsTo(names) : undefined));
  return { guard: undefined, before, target, after, doBefore, doAfter };
}

/**
 * A lifecycle. XState's `transition` says what each event does, and is asked once for each state, event and set of answers
 * from the guards, since a live interpreter for every chunk would be too slow.
 */
export class Chart<const C extends ChartConfig = ChartConfig> {
  readonly initial: ChartState;
  private readonly states = new Map<string, ChartState>();
  private built: AnyStateMachine | undefined;

  constructor(readonly config: C) {
    this.initial = this.state(config.initial);
  }

  get machine(): AnyStateMachine {
    if (this.built) return this.built;
    const { on, states } = this.config;
    const names = [on, ...Object.values(states).map((state) => state.on)]
      .flatMap((transitions) => Object.values(transitions ?? {}).flat())
      .flatMap((each) => (typeof each === 'object' ? (each.guard ?? []) : []));
    // Each event brings the guards' answers, since `provide` would build the whole machine again.
    const guards = names.map((name) => [name, ({ event }: { event: Question }) => event.holds(name)] as const);
    return (this.built = createMachine(this.config as Parameters<typeof createMachine>[0], {
      guards: Object.fromEntries(guards) as never,
    }));
  }

  state(name: string): ChartState {
    let state = this.states.get(name);
    if (!state) this.states.set(name, (state = new ChartState(this, name)));
    return state;
  }

  /** What XState does with the event, given the guards' answers. */
  transition(from: string, type: string, holds: (guard: string) => boolean): { state: string; actions: string[] } {
    const { machine } = this;
    const question: Question = { type, holds };
    const [snapshot, actions] = transition(machine, machine.resolveState({ value: from, context: {} }), question);
    return { state: snapshot.value as string, actions: (actions as { type: string }[]).map((action) => action.type) };
  }
}
