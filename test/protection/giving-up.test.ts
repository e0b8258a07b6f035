import { pipeline, PipelineError, retry, type Breaker, type Ref } from 'spillway';
import { expect, it } from 'vitest';
import { upTo } from '../conformance/helpers.ts';
import { runError } from '../support/harness.ts';
import { open } from '../testing/open.ts';

const minute = 60_000;
const breaker = { key: 'api', failures: 2, resetMs: 10_000 };

function refuse(): never {
  throw new PipelineError('Status 500.', { kind: 'network' });
}

function calling(handler: (row: number) => number, options: { breaker: Breaker; maxRetries?: number }) {
  return pipeline('p', (flow, rows: Ref<number[]>) =>
    flow.map('call', rows, handler, {
      ...(options.maxRetries ? retry.transient(retry.fixed(options.maxRetries, 100)) : {}),
      breaker: options.breaker,
      concurrency: 64,
      onError: 'deadLetter',
    }),
  );
}

it('ends a run whose last rows always fail as transient, and a replay of them', async () => {
  const p = calling((row) => (row <= 17 ? row : refuse()), { breaker, maxRetries: 2 });
  const runtime = await open({ pipelines: [p], now: 0 });

  const { status, value, losses } = await runtime.run(p, upTo(20));

  expect([status, value]).toEqual(['degraded', upTo(17)]);
  expect(losses).toMatchObject([{ kind: 'deadLetter', count: 3, failure: { message: 'Status 500.', attempt: 3 } }]);
  expect(runtime.now()).toBeGreaterThanOrEqual(5 * minute);
  expect(runtime.now()).toBeLessThan(10 * minute);
  expect(await runtime.deadLetters.replay({})).toMatchObject([{ status: 'degraded', revision: 2 }]);
});

it('ends a run whose source always fails as transient', async () => {
  const p = pipeline('p', (flow, input: Ref<null>) =>
    flow.source('read', input, refuse, { breaker: { ...breaker, failures: 1 } }),
  );
  const runtime = await open({ pipelines: [p], now: 0 });

  expect((await runError(runtime.run(p, null))).failure.message).toBe('Status 500.');
});

it.each([
  { rows: 1, outageMs: 4 * minute, giveUpAfterMs: undefined },
  { rows: 64, outageMs: 20 * minute, giveUpAfterMs: undefined },
  { rows: 1, outageMs: 60 * minute, giveUpAfterMs: Infinity },
])('loses none of $rows rows to an outage of $outageMs ms', async ({ rows, outageMs, giveUpAfterMs }) => {
  const handler = (row: number): number => (runtime.now() < outageMs ? refuse() : row);
  const p = calling(handler, { breaker: { ...breaker, failures: 1, giveUpAfterMs } });
  const runtime = await open({ pipelines: [p], now: 0 });

  expect(await runtime.run(p, upTo(rows))).toMatchObject({ status: 'succeeded', value: upTo(rows) });
});
