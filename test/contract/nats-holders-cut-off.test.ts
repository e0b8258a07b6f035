import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { startNats, type NatsServer } from '../support/nats-server.ts';
import { blockThread, bytesOf, eventually, LEASE_MS, newNamespace, take, textOf } from './contract-kit.ts';
import { engineForTest, onceAvailable } from './nats-kit.ts';
import { relayTo } from './nats-relay.ts';

let server: NatsServer;
beforeAll(async () => void (server = await startNats()), 300_000);
afterAll(() => server?.stop());

async function holderAndRival() {
  const namespace = newNamespace();
  const relay = await relayTo(server);
  // With pings this rare, the client does not notice a silent connection by itself.
  const holder = await engineForTest({ servers: relay.url, pingInterval: 600_000, timeout: 1000 }, { namespace });
  const other = await engineForTest(server.url, { namespace });
  await holder.presence.announce('holder', bytesOf('holder'));
  const held = await take(holder, 'q', (taken) => taken === 0);
  await other.queues.enqueue('q', bytesOf('work'));
  await eventually(() => expect(held.texts()).toEqual(['work']));
  return { relay, holder, other, rival: await take(other, 'q') };
}

it.for(['reset', 'nothing gets out', 'nothing gets in'] as const)(
  'a worker whose main connection alone is cut (%s) loses its lease and is not listed, until it is back',
  async (how) => {
    const { relay, other, rival } = await holderAndRival();

    relay.cut('main', how);

    await eventually(() => expect(rival.texts()).toEqual(['work']));
    expect([await other.presence.probe('holder'), await other.presence.list()]).toEqual(['silent', []]);
    relay.mend();
    await eventually(async () => expect((await other.presence.list()).map(textOf)).toEqual(['holder']));
  },
);

it.for(['reset', 'nothing gets in'] as const)(
  "a worker whose renewer's connection alone is cut (%s) keeps its lease and is alive",
  async (how) => {
    const { relay, other, rival } = await holderAndRival();

    relay.cut('renewer', how);
    await sleep(2 * LEASE_MS);

    expect(await other.presence.probe('holder')).toBe('alive');
    expect((await other.presence.list()).map(textOf)).toEqual(['holder']);
    expect(rival.texts()).toEqual([]);
  },
);

it('a handler that blocks right after a reconnection keeps the lease that it was given', async () => {
  const namespace = newNamespace();
  const holder = await engineForTest(server.url, { namespace });
  const held = await take(holder, 'q');
  await server.kill();
  await sleep(LEASE_MS / 2);
  await server.restart();
  await onceAvailable(() => holder.queues.enqueue('q', bytesOf('work')));
  await eventually(() => expect(held.texts()).toEqual(['work']));

  blockThread(2.5 * LEASE_MS);

  await sleep(LEASE_MS / 2);
  expect(held.texts()).toEqual(['work']);
});
