import { encodeMessage, type Engine } from '@spillway/engine';
import { BatchHistory, LostBatches, Submitter } from '@spillway/journal';
import { clockOf, sleep, steadyClock } from '@spillway/base';
import { valueOf } from '@spillway/values';
import { pipeline, retry, type Ref } from 'spillway';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { actorAt, anHour, eventually, throwing } from '../conformance/helpers.ts';
import { all } from '../contract/contract-kit.ts';
import { engines, type EngineName } from '../support/harness.ts';
import { workerOn } from '../support/worker-on.ts';
import { batchOf, openStore, storeOn, sweepLater } from './kit.ts';

const p = pipeline('p', (flow, input) => flow.step('call', input, throwing(), retry.fixed(1, anHour)));

const queueEmptied = ({ queues }: Engine) =>
  eventually(async () => expect([await queues.depth('p'), await all(queues.leased('p'))]).toEqual([0, []]));

/** A run that is parked, and whose message has been acknowledged. */
async function parkOne(kind: EngineName) {
  const { worker, engine } = await openStore(kind);
  const [runtime, own] = [await worker([p]), await engine()];
  const id = await runtime.submit(p, 1, { key: 'k' });
  await eventually(async () => expect(await runtime.inspect(id)).toHaveProperty('parkedUntil'));
  await queueEmptied(own);
  const batch = batchOf(id);
  return { runtime, own, id, batch, lastRecord: async () => (await BatchHistory.read(storeOn(own), batch)).sequence };
}

describe.each(engines)('On the %s engine, a parked batch', (kind) => {
  it('is not claimed for messages that come early, and keeps none of them', async () => {
    const { own, batch, lastRecord } = await parkOne(kind);
    const before = await lastRecord();

    await Promise.all([1, 2].map(() => own.queues.enqueue('p', encodeMessage({ batch }))));

    await queueEmptied(own);
    expect(await lastRecord()).toBe(before);
  });

  it('is not queued when its key is submitted again', async () => {
    const { runtime, own, id } = await parkOne(kind);
    await runtime.close();
    const again = new Submitter(storeOn(own), 'caller').submit('p', valueOf(1), { key: 'k' });

    expect([again.id, await again.stored, await own.queues.depth('p')]).toEqual([id, false, 0]);
  });

  it('costs a sweep no read of its journal', async () => {
    const { own, batch } = await parkOne(kind);
    const last = vi.spyOn(own.logs, 'last');

    await sweepLater(own);

    expect(last).not.toHaveBeenCalledWith(`journal/${batch}`);
  });

  it.each([
    ['is not taken for lost before its time', anHour / 2, 0],
    ['is queued if the clock has been set back past its parking', -anHour, 1],
    ['is queued if its time is past and its wake has been lost', 2 * anHour, 1],
  ])('%s', async (_, aheadMs, messages) => {
    const { runtime, own, batch } = await parkOne(kind);
    await runtime.close();
    await own.logs.remove('wakes/timetable');
    const clock = clockOf(steadyClock, () => Date.now() + aheadMs);

    await LostBatches.of(storeOn(own, clock)).requeueIfLost(batch, 'p');

    expect(await own.queues.depth('p')).toBe(messages);
  });
});

it('idle does not read again the listings that an earlier call has been through', async () => {
  const engine = await (await openStore('embedded')).engine();
  const runtime = await workerOn(engine, [p]);
  onTestFinished(() => runtime.close());
  const id = await runtime.submit(p, 1);
  await eventually(async () => expect(await runtime.inspect(id)).toHaveProperty('parkedUntil'));
  await runtime.cancel(id);
  await runtime.idle();
  const scan = vi.spyOn(engine.indexes, 'scan');

  await runtime.idle();

  expect(scan.mock.calls.filter(([index]) => index === 'runs')).toEqual([]);
});

it("a run whose dates are ahead of the store's clock stays on its worker, since each wake would start its wait again", async () => {
  const rows = pipeline('p', (flow, input: Ref<number[]>) =>
    flow.map('call', input, throwing(), retry.fixed(1, 20_000)),
  );
  const { engine, worker } = await openStore('embedded');
  const first = await worker([rows]);
  const id = await first.submit(rows, [1]);
  await eventually(async () => expect(await first.inspect(id)).toHaveProperty('parkedUntil'));
  await first.close();
  const own = await engine();
  const clock = clockOf(steadyClock, () => Date.now() - anHour);

  const second = await workerOn(own, [rows], { clock });
  onTestFinished(() => second.close());
  await own.queues.enqueue('p', encodeMessage({ batch: batchOf(id) }));
  const { timerAt } = await eventually(async () => {
    const chunk = await actorAt(second, id, 'p/call/0');
    expect(chunk?.timerAt).toBeLessThan(Date.now());
    return chunk as { timerAt: number };
  });
  await sleep(steadyClock, 300);

  expect(timerAt - clock.date()).toBeLessThanOrEqual(20_000);
  expect(await second.inspect(id)).not.toHaveProperty('parkedUntil');
});
