import { pipeline, statecharts, type Ref } from 'spillway';
import { expect } from 'vitest';
import { anHour, eventually, throwing } from '../conformance/helpers.ts';
import { onBothEngines, runError } from '../support/harness.ts';

const guarded = pipeline('guarded', (flow, input: Ref<number>) =>
  flow.step('call', input, throwing(), {
    rateLimit: { key: 'quota', perSecond: 100 },
    breaker: { key: 'api', failures: 1, resetMs: anHour },
  }),
);

onBothEngines('limits and breakers', (it) => {
  it("are in a worker's metrics, and in those of a process without the code", async ({ site }) => {
    const worker = await site.worker([guarded]);
    for (const input of [1, 2, 3]) await runError(worker.run(guarded, input, { durable: false }));
    const own = await worker.metrics();
    expect(own).toContain('spillway_limit_calls_total{pipeline="guarded",key="quota"} 1');
    expect(own).toContain('spillway_breaker_refusals_total{pipeline="guarded",key="api"} 2');
    await worker.close();

    const client = await site.client();
    await eventually(async () =>
      expect(await client.metrics({ cluster: true })).toContain('spillway_breaker_state{key="api",state="open"} 1'),
    );
    expect(await client.overview()).toMatchObject({
      limits: [{ key: 'quota', perSecond: 100, waiting: 0, calls: 1 }],
      breakers: [{ key: 'api', state: 'open', streak: 1, refused: 2 }],
      hedges: [],
    });
    expect(statecharts.breaker.states.map(({ name }) => name)).toEqual(['closed', 'open', 'probing']);
  });
});
