import { randomBytes } from 'node:crypto';
import { pipeline, type Ref } from 'spillway';
import { expect, it, onTestFinished, vi } from 'vitest';
import { engineForTest, serverForTest } from '../contract/nats-kit.ts';
import { Site } from '../support/harness.ts';

const sized = pipeline('sized', (flow, bytes: Ref<Buffer>) => flow.step('size', bytes, ({ length }) => length));

/** A server whose own limit, which no client can see, is the only one. */
const smallServer = () => serverForTest({ maxFileBytes: 4_000_000 });

async function fill(append: (bytes: Uint8Array) => Promise<unknown>) {
  for (const size of [100_000, 1000, 1]) {
    const untilRefused = async () => {
      for (let count = 0; count < 200; count++) await append(new Uint8Array(size));
    };
    await expect(untilRefused()).rejects.toMatchObject({ code: 'full' });
  }
}

it("takes the level at which the server refuses a write for the store's capacity", async () => {
  const engine = await engineForTest((await smallServer()).url);
  await engine.blobs.put('kept', 'blob', new Uint8Array(1_000_000));
  expect(await engine.fullness()).toBe(0);

  await fill((bytes) => engine.logs.append('passing', bytes));
  expect(await engine.fullness()).toBeCloseTo(1, 1);

  await engine.logs.remove('passing');
  expect(await engine.fullness()).toBeCloseTo(0.25, 1);
});

it('removes expired runs from a store that is too full to take any write, even a new pipeline, and goes on', async () => {
  const { url } = await smallServer();
  const site = new Site();
  onTestFinished(() => site.close());
  const first = await site.worker([sized], { dir: undefined, nats: url });
  await first.run(sized, randomBytes(2_000_000));
  await first.close();
  const { logs } = await engineForTest(url);
  await logs.remove('sweeper');
  await fill((bytes) => logs.append('kept', bytes));

  const added = pipeline('added', (flow, n: Ref<number>) => flow.step('same', n, (same) => same));
  const second = await site.worker([sized, added], { dir: undefined, nats: url, retention: { maxAgeMs: 400 } });

  await vi.waitFor(async () => expect((await second.runs()).items).toEqual([]), 10_000);
  await vi.waitFor(async () => expect((await second.run(sized, randomBytes(10))).value).toBe(10), 10_000);
  const names = async () => (await second.pipelines()).filter(({ nodes }) => nodes.length > 0).map(({ name }) => name);
  await vi.waitFor(async () => expect(await names()).toEqual(['added', 'sized']), 10_000);
});
