import { setTimeout as sleep } from 'node:timers/promises';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { bytesOf, eventually, present, take, textOf } from './contract-kit.ts';
import { newDir, open } from './embedded-kit.ts';

const realNow = Date.now.bind(Date);
const setClockBy = (ms: number) => vi.spyOn(Date, 'now').mockImplementation(() => realNow() + ms);

afterEach(() => {
  vi.restoreAllMocks();
});

async function releaseFor(dir: string, delayMs: number) {
  const engine = await open(dir);
  const taker = await take(engine, 'q');
  await engine.queues.enqueue('q', bytesOf('work'));
  await eventually(() => expect(taker.leases).toHaveLength(1));
  const releasedAt = performance.now();
  present(taker.leases[0]).release(delayMs);
  await engine.bus.flush();
  await new Promise(setImmediate);
  return { engine, taker, releasedAt };
}

describe.each([-3_600_000, -30_000, 30_000, 3_600_000])("when the machine's clock is set by %i ms", (stepMs) => {
  it('delivers a released message after its delay, and no sooner', async () => {
    const { taker, releasedAt } = await releaseFor(newDir(), 200);
    setClockBy(stepMs);
    taker.consumption.resume();
    await expect.poll(() => taker.leases.length, { interval: 5, timeout: 5000 }).toBe(2);
    expect(performance.now() - releasedAt).toBeGreaterThan(195);
  });

  it('delivers a message that was released before a restart', async () => {
    const dir = newDir();
    await (await releaseFor(dir, 100)).engine.close();
    setClockBy(stepMs);
    const { leases } = await take(await open(dir), 'q');
    await expect.poll(() => leases.length, { timeout: 5000 }).toBe(1);
  });

  it('carries the broadcasts from before and after to another engine', async () => {
    const dir = newDir();
    const [sender, receiver] = [await open(dir), await open(dir)];
    const heard: string[] = [];
    receiver.bus.subscribe('news', (bytes) => heard.push(textOf(bytes)));
    sender.bus.broadcast('news', bytesOf('before'));
    setClockBy(stepMs);
    sender.bus.broadcast('news', bytesOf('after'));
    await expect.poll(() => heard, { timeout: 5000 }).toEqual(['before', 'after']);
  });
});

it('counts the time that passed while no engine was open towards a delay', async () => {
  const dir = newDir();
  await (await releaseFor(dir, 3_600_000)).engine.close();
  const engine = await open(dir);
  const early = await take(engine, 'q');
  await sleep(20);
  await engine.close();
  setClockBy(3_600_000);
  const late = await take(await open(dir), 'q');
  await eventually(() => expect([early.leases.length, late.leases.length]).toEqual([0, 1]));
});
