import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it } from 'vitest';
import {
  all,
  AWKWARD_NAMES,
  blockThread,
  bytesOf,
  digestOf,
  eventually,
  LEASE_MS,
  numbers,
  present,
  take,
  textOf,
  textsIn,
  writeMany,
  type Engines,
} from './contract-kit.ts';

export function queuesContract(open: Engines): void {
  it('stores messages, and delivers them oldest first, each with an id of its own', async () => {
    const sender = await open();
    await writeMany(50, (index) => sender.queues.enqueue('q', bytesOf(index % 25)));
    await sender.close();
    const taker = await take(await open(), 'q');
    await eventually(() => expect(taker.texts()).toEqual([...numbers(25), ...numbers(25)].map(String)));
    expect(new Set(taker.leases.map((lease) => lease.id)).size).toBe(50);
  });

  it('counts the messages that were never delivered, before and after the queue has a consumer', async () => {
    const [engine, reader] = [await open(), await open()];
    await writeMany(100, (index) => engine.queues.enqueue('q.*', bytesOf(index)));
    expect([await reader.queues.depth('q.*'), await reader.queues.depth('other')]).toEqual([100, 0]);
    let room = 10;
    const { leases, consumption } = await take(engine, 'q.*', (taken) => taken < room);
    await eventually(() => expect(leases.length).toBeGreaterThanOrEqual(10));
    await eventually(async () => expect(await reader.queues.depth('q.*')).toBe(100 - leases.length));
    room = Infinity;
    consumption.resume();
    await eventually(async () => expect(await reader.queues.depth('q.*')).toBe(0));
  });

  it('gives each message to one consumer, and shares a backlog between them', async () => {
    const engines = [await open(), await open()];
    await writeMany(100, (index) => present(engines[0]).queues.enqueue('q', bytesOf(index)));
    const takers = await Promise.all(engines.map((engine) => take(engine, 'q', (taken) => taken < 60)));
    await eventually(() => expect(takers.flatMap((taker) => taker.leases)).toHaveLength(100));
    expect(new Set(takers.flatMap((taker) => taker.texts())).size).toBe(100);
    for (const { leases } of takers) expect(leases.length).toBeGreaterThan(20);
  });

  it('delivers only while there is room, give or take a few, and goes on after resume', async () => {
    const engine = await open();
    await writeMany(100, (index) => engine.queues.enqueue('q', bytesOf(index)));
    let room = 0;
    const { leases, consumption } = await take(engine, 'q', (taken) => taken < room);
    await sleep(100);
    expect(leases).toHaveLength(0);
    room = 10;
    consumption.resume();
    await eventually(() => expect(leases.length).toBeGreaterThanOrEqual(10));
    await sleep(100);
    expect(leases.length).toBeLessThanOrEqual(18);
    room = Infinity;
    consumption.resume();
    await eventually(() => expect(leases).toHaveLength(100));
  });

  it('lets thousands of leases be held at once', async () => {
    const engine = await open({ leaseMs: 5000 });
    await writeMany(2000, (index) => engine.queues.enqueue('q', bytesOf(index)));
    const { leases } = await take(engine, 'q');
    await eventually(() => expect(leases).toHaveLength(2000));
  });

  it('delivers nothing after stop, and keeps the leases already delivered', async () => {
    const engine = await open();
    const first = await take(engine, 'q');
    await engine.queues.enqueue('q', bytesOf('held'));
    await eventually(() => expect(first.texts()).toEqual(['held']));
    await first.consumption.stop();
    await engine.queues.enqueue('q', bytesOf('later'));
    const second = await take(await open(), 'q');
    await sleep(1.5 * LEASE_MS);
    await eventually(() => expect([first.texts(), second.texts()]).toEqual([['held'], ['later']]));
  });

  it('renews a lease while a handler blocks the thread, from the tick of its delivery', async () => {
    const engine = await open();
    await engine.queues.enqueue('q', bytesOf('slow'));
    let deliveries = 0;
    await engine.queues.consume('q', {
      hasRoom: () => true,
      receive: () => void (deliveries++ === 0 && blockThread(2 * LEASE_MS)),
    });
    await eventually(() => expect(deliveries).toBe(1));
    await sleep(LEASE_MS / 2);
    expect(deliveries).toBe(1);
  });

  it('deletes an acknowledged message, and ignores a release that follows', async () => {
    const engine = await open();
    const taker = await take(engine, 'q');
    await engine.queues.enqueue('q', bytesOf('done'));
    await eventually(() => expect(taker.leases).toHaveLength(1));
    present(taker.leases[0]).ack();
    present(taker.leases[0]).release(0);
    await engine.close();
    const next = await open();
    await next.queues.enqueue('q', bytesOf('next'));
    const successor = await take(next, 'q');
    await eventually(() => expect(successor.texts()).toEqual(['next']));
    await eventually(async () => expect(await textsIn(next.queues.leased('q'))).toEqual(['next']));
  });

  it('delivers a released message again with the same id, and ignores an ack that follows', async () => {
    const engine = await open({ leaseMs: 60_000 });
    const { leases } = await take(engine, 'q');
    await engine.queues.enqueue('q', bytesOf('again'));
    await eventually(() => expect(leases).toHaveLength(1));
    present(leases[0]).release(0);
    present(leases[0]).ack();
    await eventually(() => expect(leases).toHaveLength(2));
    expect([present(leases[1]).id, textOf(present(leases[1]).bytes)]).toEqual([present(leases[0]).id, 'again']);
  });

  it.each([
    { leaseMs: 60_000, delayMs: 300 },
    { leaseMs: LEASE_MS, delayMs: 1500 },
  ])('holds back a message for the $delayMs ms of its release, with leases of $leaseMs ms', async (times) => {
    const engine = await open({ leaseMs: times.leaseMs });
    const { leases } = await take(engine, 'q');
    await engine.queues.enqueue('q', bytesOf('later'));
    await eventually(() => expect(leases).toHaveLength(1));
    const releasedAt = performance.now();
    present(leases[0]).release(times.delayMs);
    await eventually(() => expect(leases).toHaveLength(2));
    expect(performance.now() - releasedAt).toBeGreaterThan(times.delayMs - 20);
  });

  it('lets a forgotten lease run out, and sends nothing for it', async () => {
    const engine = await open();
    const { leases } = await take(engine, 'q');
    await engine.queues.enqueue('q', bytesOf('forgotten'));
    await eventually(() => expect(leases).toHaveLength(1));
    present(leases[0]).forget();
    present(leases[0]).ack();
    await sleep(100);
    expect(leases).toHaveLength(1);
    await eventually(() => expect(leases).toHaveLength(2));
    expect(present(leases[1]).id).toBe(present(leases[0]).id);
  });

  it('lists the messages that any engine holds, and not those acknowledged or far down the queue', async () => {
    const [holder, observer] = [await open(), await open()];
    expect(await all(observer.queues.leased('q'))).toEqual([]);
    await writeMany(100, (index) => holder.queues.enqueue('q', bytesOf(index)));
    const { leases } = await take(holder, 'q', (taken) => taken < 3);
    await eventually(() => expect(leases.length).toBeGreaterThanOrEqual(3));
    present(leases[1]).ack();
    await eventually(async () => {
      const listed = (await all(observer.queues.leased('q'))).map(({ id, bytes }) => `${id} ${textOf(bytes)}`);
      expect(listed).toEqual(expect.arrayContaining([`${present(leases[0]).id} 0`, `${present(leases[2]).id} 2`]));
      expect(listed).not.toContain(`${present(leases[1]).id} 1`);
      expect(listed.length).toBeLessThan(20);
    });
  });

  it('carries an empty message and one of maxRecordBytes', async () => {
    const engine = await open();
    const messages = [new Uint8Array(0), randomBytes(engine.maxRecordBytes)];
    for (const message of messages) await engine.queues.enqueue('q', message);
    const { leases } = await take(engine, 'q');
    await eventually(() => expect(leases).toHaveLength(2));
    expect(leases.map((lease) => digestOf(lease.bytes))).toEqual(messages.map(digestOf));
  });

  it('takes any text as the name of a queue', async () => {
    const engine = await open();
    for (const name of AWKWARD_NAMES) await engine.queues.enqueue(name, bytesOf(name));
    const takers = await Promise.all(AWKWARD_NAMES.map((name) => take(engine, name)));
    await eventually(() => expect(takers.map((taker) => taker.texts())).toEqual(AWKWARD_NAMES.map((name) => [name])));
    expect(new Set(takers.map((taker) => present(taker.leases[0]).id)).size).toBe(AWKWARD_NAMES.length);
  });
}
