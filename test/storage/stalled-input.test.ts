import { pipeline, type Ref } from 'spillway';
import { expect, it, onTestFinished } from 'vitest';
import { Site } from '../support/harness.ts';

const count = pipeline('count', (flow, rows: Ref<number[]>) => flow.step('count', rows, ({ length }) => length));

async function setUp() {
  const site = new Site();
  let stall!: () => void;
  let resume!: () => void;
  const stalled = new Promise<void>((resolve) => (stall = resolve));
  const resumed = new Promise<void>((resolve) => (resume = resolve));
  onTestFinished(() => (resume(), site.close()));
  async function* rows() {
    yield 1;
    stall();
    await resumed;
  }
  return { site, runtime: await site.worker([count]), rows: rows(), stalled };
}

it.each([true, false])('a signal ends a call whose input has stalled (durable: %s)', async (durable) => {
  const { runtime, rows, stalled } = await setUp();
  const controller = new AbortController();
  const run = runtime.run(count, rows, { durable, signal: controller.signal });
  await stalled;

  controller.abort(new Error('Enough.'));

  await expect(run).rejects.toThrow('Enough.');
  expect((await runtime.runs()).items).toEqual([]);
});

it('close gives up an input that has stalled, and there is no run', async () => {
  const { site, runtime, rows, stalled } = await setUp();
  const refusal = runtime.submit(count, rows).catch((error: unknown) => error);
  await stalled;

  await runtime.close();

  expect(await refusal).toMatchObject({ code: 'closed', message: expect.stringContaining('there is no run') });
  expect((await (await site.client()).runs()).items).toEqual([]);
});
