import { setTimeout as sleep } from 'node:timers/promises';
import { pipeline, retry, type Context, type Ref } from 'spillway';
import { expect, vi } from 'vitest';
import { onBothEngines, runError } from '../support/harness.ts';
import { aMoment, anHour, fault, gate, hang, hanging, lost, refusing, same, statesOf, throwing } from './helpers.ts';

type Rows = Ref<number[]>;
type Side = (rows: number[], ctx: Context) => number[] | Promise<number[]>;

const boxed = (ms: number, primary: Side, fallback: Side = () => [0]) =>
  pipeline('p', (flow, rows: Rows) =>
    flow.timein('box', ms, {
      primary: (f) => f.step('main', rows, primary),
      fallback: (f) => f.step('spare', rows, fallback),
    }),
  );

onBothEngines('Time-boxed fallback', (it) => {
  it('T1: a primary that is in time is used, and the fallback never runs', async ({ site }) => {
    const fallback = vi.fn(() => [0]);

    expect(await site.run(boxed(anHour, same, fallback), [1])).toMatchObject({ status: 'succeeded', value: [1] });
    expect(fallback).not.toHaveBeenCalled();
  });

  it('T1: a degraded primary is used', async ({ site }) => {
    const p = pipeline('p', (flow, rows: Rows) =>
      flow.timein('box', anHour, {
        primary: (f) => f.partition('parts', rows, refusing(2), { size: 1, ignoreFailures: true }),
        fallback: () => rows,
      }),
    );

    const result = await site.run(p, [1, 2, 3]);

    expect(result.value).toEqual([1, 3]);
    expect(lost(result)).toEqual(['p/box/parts/1 partition 1']);
  });

  it('T1: a late primary is abandoned and the fallback runs', async ({ site }) => {
    const primary = hanging();
    const p = boxed(2000, primary.handler);
    const runtime = await site.worker([p]);

    const result = await runtime.run(p, [1]);

    await primary.aborted;
    expect(result).toMatchObject({
      status: 'degraded',
      value: [0],
      losses: [{ path: 'p/box', failure: { kind: 'timeout' } }],
    });
    expect(await statesOf(runtime, result.id)).toMatchObject({ 'p/box/main': 'abandoned', 'p/box/spare': 'succeeded' });
  });

  it('T1: an ordinary failure falls back without waiting for the time', async ({ site }) => {
    expect(await site.run(boxed(anHour, throwing()), [1])).toMatchObject({
      value: [0],
      losses: [{ kind: 'fallback', failure: { message: 'down', path: 'p/box/main' } }],
    });
  });

  it('T1: the time also cuts short a primary that waits to retry', async ({ site }) => {
    const p = pipeline('p', (flow, rows: Rows) =>
      flow.timein('box', 100, {
        primary: (f) => f.step('main', rows, throwing(), retry.fixed(1, anHour)),
        fallback: () => rows,
      }),
    );

    expect(lost(await site.run(p, [1]))).toEqual(['p/box fallback 1']);
  });

  it('T1: the time does not bound the fallback', async ({ site }) => {
    expect(
      (
        await site.run(
          boxed(10, hang, () => sleep(100, [0])),
          [1],
        )
      ).value,
    ).toEqual([0]);
  });

  it.for([0, -5])('T2: a time of %i is no limit', async (ms, { site }) => {
    expect(
      await site.run(
        boxed(ms, (rows) => sleep(60, rows)),
        [1],
      ),
    ).toMatchObject({ status: 'succeeded', value: [1] });
  });

  it('T2: with no limit, an ordinary failure still falls back', async ({ site }) => {
    expect((await site.run(boxed(0, throwing()), [1])).value).toEqual([0]);
  });

  it('T3: a cancelled run does not fall back', async ({ site }) => {
    const primary = hanging();
    const fallback = vi.fn(() => [0]);
    const runtime = await site.worker([boxed(anHour, primary.handler, fallback)]);
    const id = await runtime.submit('p', [1]);
    await primary.started;

    expect(await runtime.cancel(id)).toBe('cancelled');
    await aMoment();
    expect(fallback).not.toHaveBeenCalled();
  });

  it('T3: a fatal failure does not fall back', async ({ site }) => {
    const fallback = vi.fn(() => [0]);

    expect((await site.fail(boxed(anHour, throwing(fault('schema')), fallback), [1])).failure.kind).toBe('schema');
    expect(fallback).not.toHaveBeenCalled();
  });

  it("T3: the fallback's failure fails the run, with the primary's attached", async ({ site }) => {
    const { failure } = await site.fail(boxed(anHour, throwing(), throwing(fault('notFound', 'no cache'))), [1]);

    expect(failure).toMatchObject({
      message: 'no cache',
      path: 'p/box/spare',
      primary: { message: 'down', path: 'p/box/main' },
    });
  });

  it('T3: a primary that ran out of time is attached as a timeout', async ({ site }) => {
    expect((await site.fail(boxed(10, hang, throwing()), [1])).failure.primary?.kind).toBe('timeout');
  });

  it("T4: a primary that ends while the fallback runs does not replace the fallback's result", async ({ site }) => {
    const fellBack = gate();
    const late: Side = () => fellBack.opened.then(() => [1]);
    const spare: Side = () => (fellBack.open(), sleep(60, [0]));

    expect((await site.run(boxed(200, late, spare), [1])).value).toEqual([0]);
  });

  it('T4: the partitions that a late primary had finished are not used', async ({ site }) => {
    const p = pipeline('p', (flow, rows: Rows) =>
      flow.timein('box', 200, {
        primary: (f) =>
          f.partition('parts', rows, (part, ctx) => (part[0] === 3 ? hang(part, ctx) : part), {
            size: 1,
            ignoreFailures: true,
          }),
        fallback: (f) => f.step('spare', rows, () => [0]),
      }),
    );

    const result = await site.run(p, [1, 2, 3]);

    expect(result.value).toEqual([0]);
    expect(lost(result)).toEqual(['p/box fallback 1']);
  });

  it('T4: a primary is not finished while a node in it that nobody reads still runs', async ({ site }) => {
    const p = pipeline('p', (flow, rows: Rows) =>
      flow.timein('box', 100, {
        primary: (f) => (f.step('aside', rows, hang), f.step('main', rows, same)),
        fallback: (f) => f.step('spare', rows, () => [0]),
      }),
    );

    expect((await site.run(p, [1])).value).toEqual([0]);
  });

  it('T5: the clock starts when the outside refs of the primary are ready', async ({ site }) => {
    let [readyAt, fellBackAt] = [0, 0];
    const p = pipeline('p', (flow, rows: Rows) => {
      const slow = flow.step('slow', rows, () => sleep(200).then(() => (readyAt = Date.now())));
      return flow.timein('box', 150, {
        primary: (f) => f.step('main', slow, hang),
        fallback: (f) => f.step('spare', rows, () => (fellBackAt = Date.now())),
      });
    });

    await site.run(p, [1]);

    expect(readyAt).toBeGreaterThan(0);
    expect(fellBackAt - readyAt).toBeGreaterThanOrEqual(150);
  });

  it('T5: the primary does not wait for a ref that only the fallback reads', async ({ site }) => {
    const primaryRan = gate();
    const p = pipeline('p', (flow, rows: Rows) => {
      const cache = flow.step('cache', rows, () => primaryRan.opened.then(() => [0]));
      return flow.timein('box', anHour, {
        primary: (f) => f.step('main', rows, (all) => (primaryRan.open(), all)),
        fallback: () => cache,
      });
    });

    expect((await site.run(p, [1])).value).toEqual([1]);
  });

  it.for([anHour, 0])(
    "T5: reserveMs ends the primary that long before the run's deadline (time %i)",
    async (ms, { site }) => {
      const p = pipeline('p', (flow, rows: Rows) =>
        flow.timein('box', ms, {
          primary: (f) => f.step('main', rows, hang),
          fallback: () => rows,
          reserveMs: anHour - 100,
        }),
      );

      expect(await site.run(p, [1], { deadlineMs: anHour })).toMatchObject({ status: 'degraded', value: [1] });
    },
  );

  it('T5: reserveMs does nothing in a run with no deadline', async ({ site }) => {
    const p = pipeline('p', (flow, rows: Rows) =>
      flow.timein('box', anHour, {
        primary: (f) => f.step('main', rows, () => sleep(60, [2])),
        fallback: () => rows,
        reserveMs: anHour,
      }),
    );

    expect((await site.run(p, [1])).value).toEqual([2]);
  });

  it('T6: when runs only the side that its condition picks, and null picks ifFalse', async ({ site }) => {
    const ran: string[] = [];
    const p = pipeline('p', (flow, condition: Ref<boolean | null>) =>
      flow.when('choice', condition, {
        ifTrue: (f) => f.step('yes', condition, () => ran.push('yes')),
        ifFalse: (f) => f.step('no', condition, () => ran.push('no')),
      }),
    );
    const runtime = await site.worker([p]);

    for (const condition of [true, false, null]) expect((await runtime.run(p, condition)).status).toBe('succeeded');

    expect(ran).toEqual(['yes', 'no', 'no']);
  });

  it('T6: a failure in one side of when never runs the other', async ({ site }) => {
    const other = vi.fn(() => [0]);
    const p = pipeline('p', (flow, condition: Ref<boolean>) =>
      flow.when('choice', condition, {
        ifTrue: (f) => f.step('yes', condition, throwing()),
        ifFalse: (f) => f.step('no', condition, other),
      }),
    );
    const runtime = await site.worker([p]);

    expect((await runError(runtime.run(p, true))).failure.path).toBe('p/choice/yes');
    expect(other).not.toHaveBeenCalled();
  });
});
