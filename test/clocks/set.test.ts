import { pipeline, retry, type Ref } from 'spillway';
import { expect, onTestFinished, vi } from 'vitest';
import { aMoment, anHour, eventually, fail, fault, gate, same, upTo, waitingToRetry } from '../conformance/helpers.ts';
import { onBothEngines } from '../support/harness.ts';

/** Sets this machine's clock, which is also the store's on the embedded engine. */
function setClock(byMs: number) {
  const { now } = Date;
  const spy = vi.spyOn(Date, 'now').mockImplementation(() => now() + byMs);
  onTestFinished(() => spy.mockRestore());
}

onBothEngines('A clock that is set forward', (it) => {
  it('fires no timeout, deadline or time box of a call under way', async ({ site }) => {
    const [started, mayEnd] = [gate(), gate()];
    const call = async (n: number) => (started.open(), await mayEnd.opened, n);
    const boxed = pipeline('boxed', (flow, n: Ref<number>) =>
      flow.timein('box', 20_000, {
        primary: (inner) => inner.step('call', n, call, { timeoutMs: 20_000, deadlineMs: 20_000 }),
        fallback: (inner) => inner.step('instead', n, () => 0),
      }),
    );
    const run = site.run(boxed, 7, { deadlineMs: 20_000 });
    await started.opened;

    setClock(anHour);
    mayEnd.open();

    expect(await run).toMatchObject({ status: 'succeeded', value: 7 });
  });

  it('does not use up the deadline of a run that is on its way to a worker', async ({ site }) => {
    const echo = pipeline('echo', (flow, n: Ref<number>) => flow.step('same', n, same));
    const run = (await site.worker([echo])).run(echo, 7, { deadlineMs: 20_000 });

    setClock(anHour);

    expect((await run).value).toBe(7);
  });

  it('makes no ended run old enough to be removed', async ({ site }) => {
    const echo = pipeline('echo', (flow, n: Ref<number>) => flow.step('same', n, same));
    const runtime = await site.worker([echo], { retention: { maxAgeMs: 4000 } });
    const { id } = await runtime.run(echo, 7);
    await runtime.idle();

    setClock(anHour);

    // It is swept every second.
    for (const until = performance.now() + 1500; performance.now() < until; await aMoment())
      expect((await runtime.inspect(id)).status).toBe('succeeded');
  });
});

onBothEngines('A clock that is set back', (it) => {
  it('holds up no retry, also after a takeover', async ({ site }) => {
    const flaky = pipeline('flaky', (flow, n: Ref<number>) =>
      flow.step('call', n, (value, ctx) => (ctx.attempt < 3 ? fail(fault('network')) : value), retry.fixed(2, 700)),
    );
    const first = await site.worker([flaky]);
    const id = await first.submit(flaky, 7);
    await waitingToRetry(first, id, 'flaky/call');

    setClock(-anHour);
    await first.close();

    expect((await (await site.worker([flaky])).result(id)).value).toBe(7);
  });

  it('stalls no rate limit', async ({ site }) => {
    const limited = pipeline('limited', (flow, rows: Ref<number[]>) =>
      flow.map('call', rows, same, { rateLimit: { key: 'api', perSecond: 20 } }),
    );
    const first = await site.worker([limited]);
    await first.run(limited, upTo(5));

    setClock(-anHour);

    expect((await first.run(limited, upTo(5))).value).toEqual(upTo(5));
    await first.close();
    expect((await site.run(limited, upTo(5))).value).toEqual(upTo(5));
  });

  it('keeps no breaker open', async ({ site }) => {
    let isDown = true;
    const guarded = pipeline('guarded', (flow, n: Ref<number>) =>
      flow.step('call', n, (value) => (isDown ? fail(fault('network')) : value), {
        breaker: { key: 'api', failures: 1, resetMs: 300 },
      }),
    );
    const runtime = await site.worker([guarded]);
    const run = runtime.run(guarded, 7);
    await eventually(async () => expect((await runtime.overview()).breakers).toMatchObject([{ state: 'open' }]));

    setClock(-anHour);
    isDown = false;

    expect((await run).value).toBe(7);
  });
});
