import type { AnyStateMachine, AnyStateNode } from 'xstate';

/** An XState machine as plain data. */
export interface Statechart {
  readonly id: string;
  readonly initial: string;
  readonly states: readonly { readonly name: string; readonly isFinal: boolean }[];
  readonly transitions: readonly { readonly from: string; readonly event: string; readonly to: string }[];
}

/** For a machine whose states are not nested. */
export function statechartOf({ id, root }: AnyStateMachine): Statechart {
  const nodes = Object.values<AnyStateNode>(root.states);
  return {
    id,
    initial: root.initial.target[0]?.key ?? '',
    states: nodes.map(({ key, type }) => ({ name: key, isFinal: type === 'final' })),
    transitions: nodes.flatMap(({ key: from, transitions }) =>
      [...transitions.values()].flat().map(({ eventType, target }) => ({
        from,
        event: eventType as string,
        to: target?.[0]?.key ?? from,
      })),
    ),
  };
}
