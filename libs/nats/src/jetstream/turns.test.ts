import { EngineError } from '@spillway/engine';
import { expect, it } from 'vitest';
import { turnsFor } from './turns.ts';

it.each([
  ['unavailable', 'rejected'],
  ['full', 'fulfilled'],
] as const)(
  'after a call that finds the store %s, one that waited is %s, and a later one is made',
  async (code, status) => {
    const inTurn = turnsFor(1);
    const calls = [inTurn(() => Promise.reject(new EngineError(code, 'No.'))), inTurn(() => Promise.resolve())];
    expect(await Promise.allSettled(calls)).toMatchObject([{ reason: { code } }, { status }]);
    expect(await inTurn(() => Promise.resolve('made'))).toBe('made');
  },
);
