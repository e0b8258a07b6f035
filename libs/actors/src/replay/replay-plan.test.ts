import { graphOf, pipeline, Registry, type Pipeline } from '@spillway/graph';
import { RunHistory, type ActorEntry, type PlannedWork } from '@spillway/history';
import type { BlobReader } from '@spillway/values';
import { expect, it } from 'vitest';
import { planReplay } from './replay-plan.ts';

type Event = readonly [path: string, state: string] | 'revision';

/** The plan for replaying the letter of `p/count`, after a run with this history. */
function planAfter(definition: Pipeline, events: readonly Event[]): PlannedWork[] {
  const history = new RunHistory('r-0', 'p', 0, {} as BlobReader);
  for (const event of events) {
    if (event === 'revision') {
      history.apply({ type: 'revision', run: 0, at: 0, letters: [] });
      continue;
    }
    const [path, state] = event;
    const { kind = 'run', shape = 0 } = graphOf(definition).nodes.get(path) ?? {};
    const finish = state === 'succeeded' || state === 'degraded' ? { stamp: 1, shape, value: 1 } : undefined;
    history.apply({ type: 'actor', run: 0, at: 0, path, kind, state, finish } as ActorEntry);
  }
  const cause = { kind: 'network', code: undefined, message: 'down' } as const;
  history.apply({ type: 'letters', run: 0, at: 0, path: 'p/count', numbers: [1, 2], cause, troubles: 1 });
  return planReplay(history, new Registry([definition]), { letters: [1], edited: [], rerunSteps: false });
}

it('refuses to repeat a step after a loop whose times may change, also if the loop waits for the same ref', () => {
  const definition = pipeline('p', (flow, input) => {
    const count = flow.step('count', input, () => 2);
    const { state } = flow.loop('again', input, (_, next) => ({ next }), { times: count, after: count });
    return flow.step('charge', state, () => 'charged');
  });
  const plan = planAfter(definition, [
    ['p/count', 'degraded'],
    ['p/again', 'succeeded'],
    ['p/charge', 'succeeded'],
  ]);
  expect(plan).toEqual([
    { path: 'p/count', action: 'replay' },
    { path: 'p/charge', action: 'refuse' },
  ]);
});

const skipping = pipeline('p', (flow, input) => {
  const count = flow.step('count', input, () => 2);
  return flow.step('charge', count, () => 'charged', { onReplay: 'skip' });
});
const charged: Event[] = [
  ['p/count', 'degraded'],
  ['p/charge', 'succeeded'],
];

it("keeps the result of a step with onReplay: 'skip'", () => {
  expect(planAfter(skipping, charged).at(-1)).toEqual({ path: 'p/charge', action: 'skip' });
});

it('does not promise to skip a step that an earlier replay has begun again, since it would run', () => {
  const events: Event[] = [...charged, 'revision', ['p/charge', 'running'], ['p/charge', 'cancelled']];
  expect(planAfter(skipping, events).at(-1)).toEqual({ path: 'p/charge', action: 'refuse' });
});
