import { pipeline, UsageError, type Flow, type Ref, type RunOutcome, type Runtime, type ReplayOptions } from 'spillway';
import { expect, vi } from 'vitest';
import { onBothEngines, type Site } from '../support/harness.ts';
import { aMoment, ascending, eventually, given, Outage, refusingRow, same, throwing, upTo } from './helpers.ts';

type Rows = Ref<number[]>;

interface Degraded {
  readonly runtime: Runtime;
  readonly id: string;
  readonly heal: (options?: ReplayOptions) => Promise<RunOutcome | undefined>;
}

/** Runs `downstream` on `rows` without those that are `bad`, which heal on a replay. Then it clears every mock. */
async function degraded(
  site: Site,
  rows: number[],
  bad: number[],
  downstream: (flow: Flow, rows: Rows) => Ref,
): Promise<Degraded> {
  const outage = new Outage();
  const p = pipeline('p', (flow, input: Rows) =>
    downstream(
      flow,
      flow.map('fetch', input, (n) => outage.pass(n, bad.includes(n)), { onError: 'deadLetter', chunkSize: 4 }),
    ),
  );
  const runtime = await site.worker([p]);
  const { id } = await runtime.run(p, rows);
  await runtime.idle();
  outage.end();
  vi.clearAllMocks();
  return {
    runtime,
    id,
    heal: async (options) => (await runtime.deadLetters.replay({ run: id, path: 'fetch' }, options))[0],
  };
}

const sum = (rows: number[]): number => rows.reduce((total, n) => total + n, 0);

onBothEngines('Healing', (it) => {
  it('D4: each map downstream of 3 healed rows is called 3 times', async ({ site }) => {
    const [first, second] = [vi.fn((n: number) => n * 10), vi.fn((n: number) => n + 1)];
    const { heal } = await degraded(site, upTo(9), [1, 5, 9], (flow, rows) =>
      flow.map('second', flow.map('first', rows, first, { chunkSize: 2 }), second),
    );

    expect((await heal())?.value).toEqual([11, 21, 31, 41, 51, 61, 71, 81, 91]);
    expect(ascending(given(first))).toEqual([1, 5, 9]);
    expect(ascending(given(second))).toEqual([10, 50, 90]);
  });

  it('D4: a row is known by its content and its occurrence', async ({ site }) => {
    const next = vi.fn(same<number>);
    const { heal } = await degraded(site, [1, 2, 3, 4, 5], [3], (flow, rows) =>
      flow.map(
        'next',
        flow.map('parity', rows, (n) => n % 2),
        next,
      ),
    );

    expect((await heal())?.value).toEqual([1, 0, 1, 0, 1]);
    expect(given(next)).toEqual([1]);
  });

  it('D4: rows are known by their content after a step has reordered them', async ({ site }) => {
    const next = vi.fn(same<number>);
    const { heal } = await degraded(site, upTo(5), [2], (flow, rows) =>
      flow.map(
        'next',
        flow.step('reverse', rows, (all) => all.toReversed(), { onReplay: 'rerun' }),
        next,
      ),
    );

    expect((await heal())?.value).toEqual([5, 4, 3, 2, 1]);
    expect(given(next)).toEqual([2]);
  });

  it('D4: finished partitions keep their rows, and healed rows form new ones', async ({ site }) => {
    const work = vi.fn(same<number[]>);
    const { heal } = await degraded(site, upTo(6), [1, 6], (flow, rows) =>
      flow.partition('parts', rows, work, { size: 2 }),
    );

    const { value } = (await heal()) ?? {};

    expect(ascending(value as number[])).toEqual([1, 2, 3, 4, 5, 6]);
    expect(ascending(given(work).flat())).toEqual([1, 6]);
  });

  it('D4: finished batches keep their rows, and healed rows form a new one and go back in place', async ({ site }) => {
    const work = vi.fn((batch: number[]) => batch.map((n) => -n));
    const { heal } = await degraded(site, upTo(7), [2, 5], (flow, rows) =>
      flow.mapBatches('batches', rows, work, { batchSize: 3 }),
    );

    expect((await heal())?.value).toEqual([-1, -2, -3, -4, -5, -6, -7]);
    expect(given(work)).toEqual([[2, 5]]);
  });

  it('D4: a join downstream looks up only the keys that it has not seen', async ({ site }) => {
    const lookup = vi.fn((key: number) => `k${key}`);
    const { heal } = await degraded(site, [1, 11, 2], [11, 2], (flow, rows) =>
      flow.join(
        'j',
        flow.map('keyed', rows, (n) => ({ key: n % 10 })),
        lookup,
        { on: 'key', as: 'name', type: 'inner' },
      ),
    );

    expect((await heal())?.value).toEqual([
      { key: 1, name: 'k1' },
      { key: 1, name: 'k1' },
      { key: 2, name: 'k2' },
    ]);
    expect(given(lookup)).toEqual([2]);
  });

  it('D4: a map inside a called pipeline is called for the healed row only', async ({ site }) => {
    const next = vi.fn(same<number>);
    const inner = pipeline('inner', (flow, rows: Rows) => flow.map('next', rows, next));
    const { heal } = await degraded(site, upTo(3), [2], (flow, rows) => flow.call('sub', inner, rows));

    expect((await heal())?.value).toEqual([1, 2, 3]);
    expect(given(next)).toEqual([2]);
  });

  it('D4: the letters and nulls of a map downstream stay as they were', async ({ site }) => {
    const next = vi.fn(refusingRow(3, 4));
    const { heal } = await degraded(site, upTo(5), [1], (flow, rows) =>
      flow.map('next', rows, next, { onError: 'deadLetter', ignoreOn: [({ message }) => message === 'bad 4'] }),
    );
    const [, downstream] = await site.letters();

    expect(await heal()).toMatchObject({ status: 'degraded', value: [1, 2, null, 5] });
    expect(given(next)).toEqual([1]);
    expect(await site.letters()).toMatchObject([{ id: downstream?.id, input: 3 }]);
  });

  it('D4: a reduce downstream gives the total of the healed rows', async ({ site }) => {
    const { heal } = await degraded(site, upTo(4), [3], (flow, rows) =>
      flow.reduce('total', rows, (total, n) => total + n, 0),
    );

    expect((await heal())?.value).toBe(10);
  });

  it('D5: a replay that would repeat a step is refused before anything runs, and names it', async ({ site }) => {
    const [next, publish] = [vi.fn(same<number>), vi.fn(sum)];
    const { runtime, id, heal } = await degraded(site, upTo(3), [2], (flow, rows) =>
      flow.step('publish', flow.map('next', rows, next), publish),
    );

    const replay = heal();

    await expect(replay).rejects.toThrow(UsageError);
    await expect(replay).rejects.toThrow('p/publish');
    expect([given(next), given(publish)]).toEqual([[], []]);
    expect(await runtime.result(id)).toMatchObject({ revision: 1, value: 4 });
    expect(await site.letters()).toMatchObject([{ failures: [{ attempt: 1 }] }]);
  });

  it('D5: a step inside a container, and a source, are refused too', async ({ site }) => {
    const { heal } = await degraded(site, upTo(3), [2], (flow, rows) =>
      flow.source(
        'stream',
        flow.capture('guard', (f) => f.step('publish', rows, same<number[]>)).value,
        same<number[]>,
      ),
    );

    const replay = heal();

    await expect(replay).rejects.toThrow('p/guard/publish');
    await expect(replay).rejects.toThrow('p/stream');
  });

  it("D5: onReplay: 'rerun' runs the step on its new input", async ({ site }) => {
    const { heal } = await degraded(site, upTo(3), [2], (flow, rows) =>
      flow.step('total', rows, sum, { onReplay: 'rerun' }),
    );

    expect((await heal())?.value).toBe(6);
  });

  it("D5: onReplay: 'skip' keeps the step's result, also with rerunSteps", async ({ site }) => {
    const publish = vi.fn(sum);
    const { heal } = await degraded(site, upTo(3), [2], (flow, rows) =>
      flow.step('publish', rows, publish, { onReplay: 'skip' }),
    );

    expect(await heal({ rerunSteps: true })).toMatchObject({ revision: 2, value: 4 });
    expect(publish).not.toHaveBeenCalled();
  });

  it('D5: a step after a skipped one keeps its input, so it is no reason to refuse', async ({ site }) => {
    const { heal } = await degraded(site, upTo(3), [2], (flow, rows) =>
      flow.step('notify', flow.step('publish', rows, sum, { onReplay: 'skip' }), same),
    );

    expect(await heal()).toMatchObject({ revision: 2, value: 4 });
  });

  it('D5: rerunSteps runs a step that has no onReplay', async ({ site }) => {
    const { heal } = await degraded(site, upTo(3), [2], (flow, rows) => flow.step('total', rows, sum));

    expect((await heal({ rerunSteps: true }))?.value).toBe(6);
  });

  it('D5: an async call is not repeated unasked', async ({ site }) => {
    const work = vi.fn(sum);
    const child = pipeline('child', (flow, rows: Rows) => flow.step('a', rows, work));
    const { runtime, heal } = await degraded(site, upTo(3), [2], (flow, rows) =>
      flow.call('later', child, rows, { async: true }),
    );

    await expect(heal()).rejects.toThrow('p/later');
    const { value } = (await heal({ rerunSteps: true })) ?? {};

    expect((await runtime.result(String(value))).value).toBe(6);
    await eventually(async () => expect((await runtime.runs({ pipeline: 'child' })).items).toHaveLength(2));
  });

  it('D5: a step is refused in a partition that is cut again, even if it reads none of its rows', async ({ site }) => {
    const notify = vi.fn(() => 'sent');
    const sink = pipeline('sink', (flow, rows: Rows) => {
      flow.step('notify', {}, notify);
      flow.timein('box', 0, {
        primary: (f) => f.step('down', f.step('announce', {}, notify), throwing()),
        fallback: () => rows,
      });
      return rows;
    });
    const { heal } = await degraded(site, upTo(3), [2], (flow, rows) => {
      const total = flow.reduce('total', rows, (all, n) => [sum([...all, n])], [0]);
      return flow.partition('parts', total, sink, { size: 1 });
    });

    const replay = heal();

    await expect(replay).rejects.toThrow('p/parts/*/notify');
    await expect(replay).rejects.toThrow('p/parts/*/box/announce');
    expect(notify).not.toHaveBeenCalled();
  });

  it('D5: dryRun lists what would run, and runs nothing', async ({ site }) => {
    const handler = vi.fn(same);
    const { runtime, id, heal } = await degraded(site, upTo(3), [2], (flow, rows) => {
      flow.step('again', rows, handler, { onReplay: 'rerun' });
      flow.step('once', rows, handler, { onReplay: 'skip' });
      flow.step('publish', rows, handler);
      return flow.map('next', rows, handler);
    });

    const { plan = [] } = (await heal({ dryRun: true })) ?? {};

    await aMoment();
    expect(plan.map(({ path, action }) => `${path.split('/')[1]} ${action}`).sort()).toEqual([
      'again rerun',
      'fetch replay',
      'next update',
      'once skip',
      'publish refuse',
    ]);
    expect(handler).not.toHaveBeenCalled();
    expect((await runtime.result(id)).revision).toBe(1);
    expect(await site.letters()).toHaveLength(1);
  });
});
