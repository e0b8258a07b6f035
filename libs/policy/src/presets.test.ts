import { makeFailure } from '@spillway/failures';
import { expect, it } from 'vitest';
import { decide } from './decide.ts';
import { retry } from './presets.ts';

it('retry.transient takes an empty retryOn as unset, as a policy does', () => {
  const policy = retry.transient({ onError: 'retry', retryOn: [], maxRetries: 1 } as const);
  const decisionOn = (kind: 'network' | 'logic') =>
    decide(policy, makeFailure({ kind, code: 'X', message: '' }, { path: '', attempt: 1, worker: '', at: 0 }), () => 0);
  expect([decisionOn('network').kind, decisionOn('logic').kind]).toEqual(['retry', 'raise']);
});
