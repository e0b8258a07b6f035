import type { Store } from '@spillway/journal';
import { systemClock } from '@spillway/base';
import { expect, it, onTestFinished, vi } from 'vitest';
import { ActivityCounter } from './activity.ts';

it('writes every two seconds while it has a task, once more after that, and never while idle', async () => {
  vi.useFakeTimers({ now: 0 });
  onTestFinished(() => void vi.useRealTimers());
  const times: number[] = [];
  const put = async () => void times.push(Date.now());
  const store = { clock: systemClock, engine: { indexes: { put } } } as unknown as Store;
  const counter = new ActivityCounter(store, 'w', () => ({ limits: [], breakers: [] }));

  await vi.advanceTimersByTimeAsync(10_000);
  const load = counter.loadOf('default');
  load.running++;
  await vi.advanceTimersByTimeAsync(5000);
  load.running--;
  await vi.advanceTimersByTimeAsync(3_600_000);
  expect(times).toEqual([12_000, 14_000, 16_000]);
});
