import { randomBytes } from 'node:crypto';
import { expect, it } from 'vitest';
import {
  all,
  bytesOf,
  digestOf,
  eventually,
  newNamespace,
  present,
  take,
  textsIn,
  type Engines,
} from './contract-kit.ts';

export function lifeContract(open: Engines): void {
  it('fills up to 1, then rejects writes with full until something is removed', async () => {
    const engine = await open({ maxBytes: 4 * 1024 * 1024 });
    expect(await engine.fullness()).toBeLessThan(0.1);
    const record = randomBytes(32 * 1024);
    const fill = async (): Promise<void> => {
      for (let count = 0; count < 256; count++) await engine.logs.append('l', record);
    };
    await expect(fill()).rejects.toMatchObject({ name: 'EngineError', code: 'full' });
    expect(await engine.fullness()).toBeGreaterThan(0.9);
    expect(await engine.fullness()).toBeLessThanOrEqual(1);
    expect(await engine.logs.last('l')).toBeDefined();

    await engine.logs.remove('l');
    await eventually(async () => expect(await engine.fullness()).toBeLessThan(0.1));
    await engine.logs.append('l', record);
  });

  it('finishes pending writes when it closes', async () => {
    const engine = await open();
    const value = randomBytes(8 * 1024 * 1024);
    const writes = Promise.all([
      engine.logs.append('l', bytesOf('record'), 0),
      engine.queues.enqueue('q', bytesOf('message')),
      engine.indexes.put('runs', 'k', bytesOf('entry')),
      engine.blobs.put('o', 'n', value),
    ]);
    await Promise.all([engine.close(), writes]);

    const next = await open();
    expect(await textsIn(next.logs.read('l', 0))).toEqual(['record']);
    expect(await textsIn(next.indexes.scan('runs'))).toEqual(['entry']);
    expect(digestOf(await next.blobs.get('o', 'n'))).toBe(digestOf(value));
    const taker = await take(next, 'q');
    await eventually(() => expect(taker.texts()).toEqual(['message']));
  });

  it('hands back unsettled leases when it closes, without waiting for them to run out', async () => {
    const [leaver, stayer] = [await open({ leaseMs: 60_000 }), await open({ leaseMs: 60_000 })];
    const first = await take(leaver, 'q');
    await leaver.queues.enqueue('q', bytesOf('unsettled'));
    await eventually(() => expect(first.leases).toHaveLength(1));
    const second = await take(stayer, 'q');
    await leaver.close();
    present(first.leases[0]).ack();
    await eventually(() => expect(second.texts()).toEqual(['unsettled']));
  });

  it('rejects calls with closed afterwards, and can be closed twice', async () => {
    const engine = await open();
    await Promise.all([engine.close(), engine.close()]);
    const calls = [
      () => engine.logs.append('l', bytesOf('x')),
      () => engine.logs.last('l'),
      () => engine.queues.enqueue('q', bytesOf('x')),
      () => engine.blobs.put('o', 'n', bytesOf('x')),
      () => all(engine.indexes.scan('runs')),
      () => engine.bus.request('s', bytesOf('x'), 1000),
    ];
    for (const call of calls) await expect(call()).rejects.toMatchObject({ name: 'EngineError', code: 'closed' });
  });

  it('shares nothing with another namespace', async () => {
    const [ours, theirs] = [await open(), await open({ namespace: newNamespace() })];
    ours.bus.subscribe('s', (bytes, reply) => reply(bytes));
    await ours.logs.append('l', bytesOf('x'));
    await ours.blobs.put('o', 'n', bytesOf('x'));
    await ours.indexes.put('runs', 'k', bytesOf('x'));
    await ours.queues.enqueue('q', bytesOf('ours'));
    await ours.presence.announce('w', bytesOf('x'));

    await expect(theirs.bus.request('s', bytesOf('x'), 1000)).rejects.toMatchObject({ code: 'noResponders' });
    expect(await theirs.logs.last('l')).toBeUndefined();
    await expect(theirs.blobs.get('o', 'n')).rejects.toMatchObject({ code: 'missing' });
    expect(await all(theirs.indexes.scan('runs'))).toEqual([]);
    expect(await theirs.presence.probe('w')).toBe('gone');
    await theirs.queues.enqueue('q', bytesOf('theirs'));
    const taker = await take(theirs, 'q');
    await eventually(() => expect(taker.texts()).toEqual(['theirs']));
  });
}
