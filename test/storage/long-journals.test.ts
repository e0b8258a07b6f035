import { pipeline, type Ref } from 'spillway';
import { expect, vi } from 'vitest';
import { onBothEngines } from '../support/harness.ts';

onBothEngines('A journal long enough for checkpoints', (it) => {
  it('is read whole by the next worker, which repeats no finished round', async ({ site }) => {
    const calls: number[] = [];
    let hangsAt = 1200;
    const count = (n: number) => (calls.push(n) && n === hangsAt ? new Promise<number>(() => undefined) : n + 1);
    const counting = pipeline(
      'counting',
      (flow, start: Ref<number>) =>
        flow.loop('rounds', start, (f, n) => ({ next: f.step('count', n, count) }), { times: 1300 }).state,
    );
    const first = await site.worker([counting]);
    const id = await first.submit(counting, 0);
    await vi.waitFor(() => expect(calls.at(-1)).toBe(1200), { timeout: 25_000 });
    await first.close();
    hangsAt = -1;

    const second = await site.worker([counting]);

    expect((await second.result(id)).value).toBe(1300);
    expect(calls.length).toBe(1301);
    expect((await second.inspect(id)).children[0]?.children.filter(({ state }) => state === 'succeeded').length).toBe(
      1300,
    );
  });
});
