import { pipeline, PipelineError, type Ref } from 'spillway';
import { expect, it } from 'vitest';
import { open } from './open.ts';

it('X1: an absurd retryAfterMs pauses its key for an hour, not for good', async () => {
  const call = (n: number) => {
    if (n === 1) throw new PipelineError('Busy.', { kind: 'network', retryAfterMs: 1e12 });
    return n;
  };
  const limited = pipeline('limited', (flow, n: Ref<number>) =>
    flow.step('call', n, call, { rateLimit: { key: 'api', perSecond: 100 }, onError: 'ignore' }),
  );
  const runtime = await open({ pipelines: [limited], now: 0 });

  await runtime.run(limited, 1);
  expect((await runtime.run(limited, 2)).value).toBe(2);
  expect(Math.round(runtime.now() / 60_000)).toBe(60);
});
