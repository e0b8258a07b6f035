import { graphOf, pipeline, Registry, type Ref } from '@spillway/graph';
import { clockOf, type SteadyClock } from '@spillway/base';
import type { Reporter } from '@spillway/history';
import { valueOf } from '@spillway/values';
import { expect, it, vi } from 'vitest';
import type { Host } from '../run/host.ts';
import { RunActor } from '../run/run-actor.ts';

it('ends a map at its deadline when its executor has answered for every row, and then fallen silent', async () => {
  const p = pipeline('p', (flow, rows: Ref<number[]>) => flow.map('a', rows, (n) => -n, { deadlineMs: 5000 }));
  const timers: { time: number; ring: () => void }[] = [];
  let now = 0;
  const steady: SteadyClock = {
    now: () => now,
    at: (time, ring) => (timers.push({ time, ring }), vi.fn()),
    soon: vi.fn(),
  };
  const clock = clockOf(steady, () => now);
  const dispatch = vi.fn<Host['dispatch']>(() => () => undefined);
  const host = {
    worker: 'w',
    clock,
    registry: new Registry([p]),
    environment: () => undefined,
    dispatch,
    earlyResults: { isRead: () => false },
  };
  const done = vi.fn();
  const setup = { id: 'r', graph: graphOf(p), host: host as unknown as Host };
  new RunActor(setup, { params: undefined, deadlineAt: undefined }, done).start(valueOf([1, 2]));
  const report = dispatch.mock.calls[0]?.[1] as Reporter;
  await report({ type: 'started', worker: 'other' });
  await report({ type: 'rows', places: [0, 2], value: valueOf([-1, -2]), failed: [], isLast: false });

  for (const { time, ring } of timers) {
    now = time;
    ring();
  }

  expect(done.mock.calls).toMatchObject([[{ status: 'succeeded' }]]);
  expect(await done.mock.calls[0]?.[0].value.load()).toEqual([-1, -2]);
});
