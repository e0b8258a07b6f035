import { graphOf, pipeline, Registry, type Ref } from '@spillway/graph';
import { systemClock } from '@spillway/base';
import { valueOf } from '@spillway/values';
import { expect, it, vi } from 'vitest';
import type { Host } from '../run/host.ts';
import { RunActor } from '../run/run-actor.ts';
import { Suspicion } from './suspicion.ts';

it('fails a step that has lost its worker 20 times in a row, although each worker came back', async () => {
  const p = pipeline('p', (flow, n: Ref<number>) => flow.step('blocks', n, (value) => value));
  const dispatch = vi.fn<Host['dispatch']>(() => () => undefined);
  const host = {
    worker: 'w',
    clock: systemClock,
    registry: new Registry([p]),
    logger: { error: vi.fn(), warn: vi.fn() },
    environment: () => undefined,
    hasDied: () => Promise.resolve(false),
    dispatch,
  };
  const done = vi.fn();
  const request = { params: undefined, deadlineAt: undefined };
  new RunActor({ id: 'r-0', graph: graphOf(p), host: host as unknown as Host }, request, done).start(valueOf(1));

  for (let call = 0; call < dispatch.mock.calls.length && call < 100; call++) {
    const [, report] = dispatch.mock.calls[call] as Parameters<Host['dispatch']>;
    const worker = call % 2 === 0 ? 'a' : 'b';
    await report({ type: 'started', worker });
    await report({ type: 'lost', crashed: true, worker });
    await new Promise((resolve) => setImmediate(resolve));
  }

  expect(dispatch).toHaveBeenCalledTimes(20);
  expect(dispatch.mock.calls.findIndex(([task]) => task.isQuarantined)).toBe(10);
  expect(done.mock.calls).toMatchObject([[{ status: 'failed', failure: { kind: 'crashed' } }]]);
});

it.each([
  ['while it runs, across supervisors', { wasRunning: true, hasProgress: false }, true],
  ['while it only waits for its turn', { wasRunning: false, hasProgress: false }, false],
  ['with progress in between', { wasRunning: true, hasProgress: true }, false],
])('20 losses of a worker %s', (_, { wasRunning, hasProgress }, isGivenUp) => {
  let suspicion = new Suspicion(undefined);
  for (let count = 0; count < 20; count++) {
    if (hasProgress) suspicion.forgetCrashes();
    suspicion.lose('a', wasRunning);
    suspicion.strikeOff('a');
    suspicion = new Suspicion(suspicion.detail);
  }

  expect(suspicion.keepsLosingWorkers).toBe(isGivenUp);
});
