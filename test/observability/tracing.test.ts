import { setImmediate as nextTurn } from 'node:timers/promises';
import { SpanStatusCode, trace } from '@opentelemetry/api';
import { pipeline, retry, type Ref } from 'spillway';
import { describe, expect, it, onTestFinished } from 'vitest';
import { eventually, fail, fault, hanging, same } from '../conformance/helpers.ts';
import { onBothEngines, useEngine } from '../support/harness.ts';
import { useSpans } from './spans.ts';

const spans = useSpans();
const tracer = () => trace.getTracer('test');

const inRequest = <T>(work: () => Promise<T>) =>
  tracer().startActiveSpan('request', (span) => work().finally(() => span.end()));

describe('spans across workers', () => {
  const newSite = useEngine('nats');

  it.for([true, false])('follows a run to an attempt on another worker (durable: %s)', async (durable) => {
    const site = newSite();
    onTestFinished(() => site.close());
    const p = pipeline('p', (flow, rows: Ref<number[]>) =>
      flow.partition(
        'rank',
        rows,
        async (some, ctx) => {
          await nextTurn();
          if (ctx.attempt === 1) throw fault('network');
          tracer().startSpan('query').end();
          return some;
        },
        { ...retry.fixed(1, 1), size: 1, pool: 'gpu' },
      ),
    );
    const supervisor = await site.worker([p]);
    const caller = durable ? await site.client() : supervisor;
    const running = inRequest(() => caller.run(p, [1], { durable }));
    // It starts once the run has a supervisor, so that it cannot be that too.
    await eventually(async () => expect((await supervisor.overview()).pools).toHaveLength(2));
    await site.worker([p], { pools: ['gpu'] });
    const { id } = await running;

    expect(spans.lineages('query')).toEqual([
      'request > call p > run p > partition p/rank > part p/rank/* > attempt p/rank/* > query',
    ]);
    const [first, second] = spans.named('attempt p/rank/*');
    const workers = (await caller.workers()).items.map((worker) => worker.id);
    expect([spans.named('run p')[0], second].map((span) => span?.attributes['spillway.worker'])).toEqual(workers);
    expect([first?.status.code, second?.status.code]).toEqual([SpanStatusCode.ERROR, SpanStatusCode.UNSET]);
    expect(first?.attributes).toMatchObject({
      'spillway.run_id': id,
      'spillway.path': 'p/rank/0',
      'error.type': 'network',
    });
    expect(spans.traces()).toBe(1);
  });
});

onBothEngines('spans through the journal', (it) => {
  it.for(['traced', 'not traced'])(
    'keeps one trace after a takeover, for a caller that is %s',
    async (caller, { site }) => {
      const stuck = hanging();
      const build = (handler: typeof stuck.handler | typeof same<number>) =>
        pipeline('p', (flow, n: Ref<number>) => flow.step('b', flow.step('a', n, same), handler));
      const client = await site.client();
      const provider = (trace.getTracerProvider() as unknown as { getDelegate(): never }).getDelegate();
      if (caller !== 'traced') trace.disable();
      const id = await client.submit(build(same), 1);
      if (caller !== 'traced') trace.setGlobalTracerProvider(provider);
      const first = await site.worker([build(stuck.handler)]);
      await stuck.started;
      await first.close();
      await (await site.worker([build(same)])).result(id);

      expect(spans.named('run p').map((span) => span.attributes['spillway.state'])).toEqual([
        'handedOver',
        'succeeded',
      ]);
      expect(spans.named('step p/a')).toHaveLength(1);
      expect(spans.lineages('step p/b')[1]).toBe(`${caller === 'traced' ? 'submit p' : 'run p'} > run p > step p/b`);
      expect(spans.traces()).toBe(1);
    },
  );

  it('puts a child run under its call, and a replay under the first caller', async ({ site }) => {
    const child = pipeline('child', (flow, n: Ref<number>) =>
      flow.step('a', n, (given, ctx) => (ctx.revision > 1 ? given : fail(fault('logic')))),
    );
    const p = pipeline('p', (flow, n: Ref<number>) => flow.call('spawn', child, n, { async: true }));
    const worker = await site.worker([p]);
    await worker.result((await worker.run(p, 1)).value).catch(() => undefined);
    await worker.deadLetters.replay({});

    expect(spans.lineages('run child')).toEqual(Array(2).fill('call p > run p > call p/spawn > run child'));
  });
});
