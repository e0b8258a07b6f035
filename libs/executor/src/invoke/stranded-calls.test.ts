import { constants, PerformanceObserver } from 'node:perf_hooks';
import { setImmediate as turn } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { expect, it, onTestFinished, vi } from 'vitest';
import { checkForStrandedCalls, keepPendingCalls, unlessStranded } from './stranded-calls.ts';

setFlagsFromString('--expose-gc');
const collectGarbage = runInNewContext('gc') as () => void;

vi.useFakeTimers({ toFake: ['setInterval'] });
keepPendingCalls();

it('lets go of a call that never settles, where there was no stray error', async () => {
  const outcome = new WeakRef(unlessStranded(new Promise(() => {})));

  for (let sweeps = 0; sweeps < 2; sweeps++) {
    vi.advanceTimersToNextTimer();
    await turn();
    collectGarbage();
  }

  expect(outcome.deref()).toBeUndefined();
});

it('fails a stranded call after a stray error, and leaves a slow one to finish', async () => {
  let finish!: (value: string) => void;
  const slow = unlessStranded(new Promise((resolve) => (finish = resolve)));
  const stranded = unlessStranded(new Promise(() => {}));

  checkForStrandedCalls();

  await expect(stranded).rejects.toMatchObject({ code: 'NEVER_SETTLED' });
  finish('late');
  expect(await slow).toBe('late');
});

it('finds a stranded call by a collection in small steps, so that other calls go on', async () => {
  const collections: unknown[] = [];
  const observer = new PerformanceObserver((list) => collections.push(...list.getEntries()));
  observer.observe({ type: 'gc' });
  onTestFinished(() => observer.disconnect());
  const stranded = unlessStranded(new Promise(() => {}));

  checkForStrandedCalls();

  await expect(stranded).rejects.toMatchObject({ code: 'NEVER_SETTLED' });
  const detail: unknown = expect.objectContaining({ kind: constants.NODE_PERFORMANCE_GC_INCREMENTAL });
  await vi.waitFor(() => expect(collections).toContainEqual(expect.objectContaining({ detail })));
});
