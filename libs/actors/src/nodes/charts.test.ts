import { isFinalState } from '@spillway/history';
import { describe, expect, it } from 'vitest';
import { createActor } from 'xstate';
import { scopeChart } from '../body/scope-chart.ts';
import { earlyInputChart } from '../fan-out/early-input.ts';
import { outflowChart } from '../fan-out/outflow.ts';
import { Chart, type ChartConfig } from '../kernel/chart.ts';
import { statechartOf } from '../kernel/statechart.ts';
import { charts } from './index.ts';

function namesIn(config: unknown, ...fields: string[]): string[] {
  if (typeof config !== 'object' || config === null) return [];
  const found = Object.entries(config).flatMap(([key, value]) =>
    fields.includes(key) ? value : namesIn(value, ...fields),
  );
  return [...new Set(found)];
}

/** What a live XState actor does, when only the guard `holding` holds. */
function liveStep(config: ChartConfig, value: string, type: string, holding: string) {
  const done: string[] = [];
  const actions = namesIn(config, 'actions', 'entry', 'exit').map((name) => [name, () => done.push(name)]);
  const guards = namesIn(config, 'guard').map((name) => [name, () => name === holding]);
  const machine = new Chart(config).machine.provide({
    actions: Object.fromEntries(actions),
    guards: Object.fromEntries(guards),
  });
  const actor = createActor(machine, { snapshot: machine.resolveState({ value, context: {} }) }).start();
  actor.send({ type });
  return [actor.getSnapshot().value, ...done];
}

it.each(Object.entries(charts))('the chart of a %s is done in just the states that end an actor', (_kind, chart) => {
  for (const { name, isFinal } of statechartOf(chart.config).states) expect(isFinal, name).toBe(isFinalState(name));
});

describe.each(
  [...new Set([...Object.values(charts), scopeChart, earlyInputChart, outflowChart])].map(
    (chart) => [chart.config.id, chart] as const,
  ),
)('the %s chart', (_id, chart) => {
  const config: ChartConfig = chart.config;
  const { states, transitions } = statechartOf(config);

  it('can reach every state', () => {
    const reached = new Set([config.initial]);
    for (const state of reached) for (const { from, to } of transitions) if (from === state) reached.add(to);
    expect([...reached].sort()).toEqual(states.map(({ name }) => name).sort());
  });

  it('takes the steps that a live XState actor takes, from every state, on every event, with each guard', () => {
    for (const { name } of states.filter(({ isFinal }) => !isFinal)) {
      for (const type of chart.machine.events as string[]) {
        const asked = namesIn([config.states[name]?.on?.[type], config.on?.[type]], 'guard');
        for (const holding of ['none', ...asked]) {
          const guards = Object.fromEntries(asked.map((guard) => [guard, () => guard === holding]));
          const { before, target, after } = chart.state(name).next({ type }, guards);
          expect([target.name, ...before, ...after]).toEqual(liveStep(config, name, type, holding));
        }
      }
    }
  });
});
