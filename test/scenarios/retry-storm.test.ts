import { pipeline, retry, type Context, type Ref } from 'spillway';
import { expect } from 'vitest';
import { anHour, eventually, fail, fault, gate, same, upTo, waitingToRetry } from '../conformance/helpers.ts';
import { onBothEngines } from '../support/harness.ts';

const fresh = pipeline('fresh', (flow, n: Ref<number>) => flow.step('a', n, same));

onBothEngines('1,000 units that fail at the same moment', (it) => {
  it('spread their retries over the whole range of the jitter, and hold no slot meanwhile', async ({ site }) => {
    const outage = gate();
    let calls = 0;
    const call = async (): Promise<never> => {
      if (++calls === 1000) outage.open();
      await outage.opened;
      return fail(fault('network'));
    };
    const p = pipeline('p', (flow, n: Ref<number>) => flow.step('a', n, call, retry.jittered(1, anHour, 2 * anHour)));
    const runtime = await site.worker([p, fresh], { concurrency: 1000 });
    const ids = await Promise.all(upTo(1000).map((n) => runtime.submit(p, n)));
    await outage.opened;

    expect((await runtime.run(fresh, 1)).value).toBe(1);

    await eventually(() => expect(site.logged('warn')).toHaveLength(1000));
    const tenths = new Set<number>();
    for (const id of ids.filter((_, at) => at % 5 === 0)) {
      const { timerAt, failedAt } = await waitingToRetry(runtime, id, 'p/a');
      tenths.add(Math.min(9, Math.floor(((timerAt - failedAt) / anHour - 0.75) * 20)));
    }
    expect([...tenths].sort()).toEqual([0, 1, 2, 3, 4, 5, 6, 7, 8, 9]);
  });

  it('do not starve a fresh run, though they retry without end on few slots', async ({ site }) => {
    const retrying = new Set<number>();
    let isOver = false;
    const call = async (n: number, { attempt }: Context): Promise<number> => {
      if (attempt > 1) retrying.add(n);
      await new Promise((resolve) => setTimeout(resolve, 2));
      return isOver ? n : fail(fault('network'));
    };
    const p = pipeline('p', (flow, n: Ref<number>) => flow.step('a', n, call, retry.jittered(1_000_000, 10, 10)));
    const runtime = await site.worker([p, fresh], { concurrency: 16, placement: 'auto' });
    const results = Promise.all(upTo(1000).map((n) => runtime.run(p, n)));
    // A test that fails closes the runtime under these.
    results.catch(() => undefined);
    await eventually(() => expect(retrying.size).toBeGreaterThanOrEqual(200));

    expect((await runtime.run(fresh, 1)).value).toBe(1);

    isOver = true;
    expect((await results).map(({ value }) => value)).toEqual(upTo(1000));
  });
});
