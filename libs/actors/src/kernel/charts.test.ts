import { isFinalState } from '@spillway/history';
import { describe, expect, it } from 'vitest';
import { createActor } from 'xstate';
import type { Chart } from './old-chart.ts';
import { charts } from './charts.ts';

/** For each state that can be reached, a shortest list of events that leads there. */
function routesIn(chart: Chart) {
  const routes = new Map<string, string[]>([[snapshotAfter(chart, []).value as string, []]]);
  for (const [state, route] of routes) {
    for (const event of chart.machine.states[state]?.ownEvents ?? []) {
      const next = chart.next(state, event);
      if (!routes.has(next)) routes.set(next, [...route, event]);
    }
  }
  return routes;
}

function snapshotAfter(chart: Chart, events: string[]) {
  const actor = createActor(chart.machine).start();
  for (const type of events) actor.send({ type });
  return actor.getSnapshot();
}

it.each(Object.entries(charts))('the chart of a %s is done in just the states that end an actor', (_kind, chart) => {
  for (const [state, route] of routesIn(chart))
    expect([state, snapshotAfter(chart, route).status]).toEqual([state, isFinalState(state) ? 'done' : 'active']);
});

describe.each(Object.entries(charts))('the chart of a %s', (_kind, chart) => {
  const routes = routesIn(chart);

  it('can reach every state', () => {
    expect([...routes.keys()].sort()).toEqual(Object.keys(chart.machine.states).sort());
  });

  it('goes where a real XState actor goes, from every state on every event, and refuses what that would ignore', () => {
    for (const [state, route] of routes) {
      for (const event of chart.machine.events) {
        const isHandled = chart.machine.states[state]?.ownEvents.includes(event);
        if (isHandled) expect(chart.next(state, event)).toBe(snapshotAfter(chart, [...route, event]).value);
        else expect(() => chart.next(state, event)).toThrow(`no transition from ${state} on ${event}`);
      }
    }
  });
});
