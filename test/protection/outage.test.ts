import { pipeline, type Ref } from 'spillway';
import { openTestRuntime } from 'spillway/testing';
import { expect, it, onTestFinished } from 'vitest';
import { anHour, fail, fault, upTo } from '../conformance/helpers.ts';

it('X2: rows with no retries outlast an outage of an hour, under a limit of a call a second', async () => {
  let failedCalls = 0;
  const call = (row: number): number => (runtime.now() < anHour ? (failedCalls++, fail(fault('network'))) : row);
  const rows = pipeline('rows', (flow, input: Ref<number[]>) =>
    flow.map('call', input, call, {
      rateLimit: { key: 'api', perSecond: 1 },
      breaker: { key: 'api', failures: 3, resetMs: 600_000 },
    }),
  );
  const runtime = await openTestRuntime({ pipelines: [rows], now: 0 });
  onTestFinished(() => runtime.close());
  expect(await runtime.run(rows, upTo(20))).toMatchObject({ status: 'succeeded', value: upTo(20) });
  // Three to open it, and a probe every ten minutes.
  expect(failedCalls).toBe(8);
});
