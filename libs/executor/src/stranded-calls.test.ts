import { setImmediate as turn } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { expect, it, vi } from 'vitest';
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
