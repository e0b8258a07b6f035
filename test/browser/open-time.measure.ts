import { describe, it } from 'vitest';
import { useDashboards } from './dashboard.ts';

/** Notes the first frame after which the grid is painted, and that after which nothing is still loading. */
const stopwatch = `
  window.times = {};
  (function look() {
    const mark = (name) => setTimeout(() => (times[name] ??= performance.now()));
    const isDrawn = document.querySelector('canvas')?.width > 400 && document.querySelector('.graph-box');
    if (isDrawn) mark('drawn');
    if (isDrawn && !document.querySelector('[aria-busy]')) mark('loaded');
    else requestAnimationFrame(look);
  })();
`;

const median = (values: number[]) => Math.round(values.toSorted((a, b) => a - b)[values.length >> 1] ?? NaN);

describe.each(['nats', 'embedded'] as const)('on %s', (engine) => {
  const open = useDashboards(engine);

  it('measures how long a run of 10,000 partitions takes to open', async () => {
    const { fleet, page, visit } = await open();
    await fleet.worker();
    const input = Array.from({ length: 10_000 }, (_, at) => ({ amount: at % 1000 === 999 ? 'many' : at }));
    const { id } = await fleet.client.run('orders', input);
    await page.addInitScript(stopwatch);
    const times: { drawn: number; loaded: number }[] = [];
    for (let load = 0; load < 9; load++) {
      await (load === 0 ? visit(`/runs/${id}`) : page.reload());
      await page.waitForFunction(() => 'loaded' in Reflect.get(globalThis, 'times'), undefined, { polling: 250 });
      times.push(await page.evaluate('times'));
    }
    for (const name of ['drawn', 'loaded'] as const) {
      const all = times.map((each) => each[name]);
      console.log(`${engine}, ${name}: first ${median(all.slice(0, 1))} ms, median ${median(all)} ms`);
    }
  });
});
