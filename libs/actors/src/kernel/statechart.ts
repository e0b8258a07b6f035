import type { ChartConfig, Transitions } from './chart.ts';

/** An XState machine as plain data. */
export interface Statechart {
  readonly id: string;
  readonly initial: string;
  readonly states: readonly { readonly name: string; readonly isFinal: boolean }[];
  /** Those that change the state. */
  readonly transitions: readonly { readonly from: string; readonly event: string; readonly to: string }[];
}

export function statechartOf({ id, initial, on = {}, states }: ChartConfig): Statechart {
  const transitions = Object.entries(states).flatMap(([from, state]) => {
    const own: Transitions = state.on ?? {};
    const events = state.type === 'final' ? [] : [...new Set([...Object.keys(own), ...Object.keys(on)])];
    return events.flatMap((event) => {
      const all = [own[event] ?? [], on[event] ?? []]
        .flat()
        .map((each) => (typeof each === 'string' ? { target: each } : each));
      // None after the first that has no guard is ever taken.
      const taken = all.slice(0, all.findIndex((each) => !each.guard) + 1 || undefined);
      const targets = new Set(taken.flatMap(({ target }) => target?.replace('.', '') ?? []));
      return [...targets].map((to) => ({ from, event, to }));
    });
  });
  const listed = Object.entries(states).map(([name, { type }]) => ({ name, isFinal: type === 'final' }));
  return { id, initial, states: listed, transitions };
}
