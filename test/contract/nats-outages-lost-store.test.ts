import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it, vi } from 'vitest';
import { bytesOf, digestOf, eventually, LEASE_MS, present, take, textsIn } from './contract-kit.ts';
import { engineForTest, onceAvailable, serverForTest } from './nats-kit.ts';
import { backUp, managerOf, setMaxPayload } from './nats-operator.ts';
import { recordingLogger } from './nats-setup-kit.ts';

const queues = 'spillway_spillway_queues';

it('does not let the ack of a message from a lost store delete the new message with its sequence', async () => {
  const server = await serverForTest();
  const engine = await engineForTest(server.url);
  const taker = await take(engine, 'q');
  await engine.queues.enqueue('q', bytesOf('old'));
  await eventually(() => expect(taker.texts()).toEqual(['old']));
  await server.restart({ wipe: true });
  await onceAvailable(() => engine.queues.enqueue('q', bytesOf('new')));
  await eventually(() => expect(taker.texts()).toEqual(['old', 'new']));

  present(taker.leases[0]).ack();
  present(taker.leases[1]).forget();

  await eventually(() => expect(taker.texts()).toEqual(['old', 'new', 'new']));
});

it('settles a lease that it has held through a restart of the server', async () => {
  const server = await serverForTest();
  const engine = await engineForTest(server.url, { leaseMs: 600_000 });
  const taker = await take(engine, 'q');
  await engine.queues.enqueue('q', bytesOf('work'));
  await eventually(() => expect(taker.texts()).toEqual(['work']));
  expect(await textsIn(engine.queues.leased('q'))).toEqual(['work']);
  engine.onReconnect(() => present(taker.leases[0]).ack());

  await server.restart();

  await eventually(async () => expect(await textsIn(engine.queues.leased('q'))).toEqual([]));
});

it('makes again the streams that are deleted while it is connected, and says so', async () => {
  const server = await serverForTest();
  const engine = await engineForTest(server.url);
  const taker = await take(engine, 'q');
  const listener = vi.fn();
  engine.onReconnect(listener);
  await sleep(1.2 * LEASE_MS);
  expect(listener).not.toHaveBeenCalled();
  const { streams } = await managerOf(server);

  await Promise.all([streams.delete(queues), streams.delete('spillway_spillway_logs')]);

  await eventually(() => engine.queues.enqueue('q', bytesOf('work')));
  await eventually(() => engine.logs.append('l', bytesOf('record'), 0));
  await eventually(() => expect(taker.texts()).toContain('work'));
  expect(listener).toHaveBeenCalled();
});

it('warns of lost data when the server comes back empty, and not when it only restarts', async () => {
  const server = await serverForTest();
  await (await engineForTest(server.url, { maxBytes: 1_000_000 })).close();
  const logger = recordingLogger();
  const warnings = () => logger.lines.filter((line) => 'streams' in line);
  // Up to 2.10, a stream that is changed between two restarts gets another date of creation.
  await server.restart();
  const engine = await engineForTest(server.url, { maxBytes: 2_000_000, logger });
  await engine.logs.append('l', bytesOf('record'));
  await sleep(1.2 * LEASE_MS);

  await server.restart();
  await onceAvailable(() => engine.logs.last('l'));
  await sleep(1.2 * LEASE_MS);
  expect(warnings()).toEqual([]);

  await server.restart({ wipe: true });
  await eventually(() => expect(warnings()).toMatchObject([{ streams: ['spillway_spillway_logs'] }]));
});

it('makes again a consumer that is deleted while it is connected', async () => {
  const server = await serverForTest();
  const engine = await engineForTest(server.url);
  const taker = await take(engine, 'q');

  await (await managerOf(server)).consumers.delete(queues, 'q');

  await engine.queues.enqueue('q', bytesOf('work'));
  await eventually(() => expect(taker.texts()).toEqual(['work']));
});

it('sets its length of lease again on a backup that has another', async () => {
  const server = await serverForTest();
  const earlier = await engineForTest(server.url, { leaseMs: 60_000 });
  await take(earlier, 'q');
  await earlier.close();
  const restore = await backUp(server);
  await take(await engineForTest(server.url), 'q');

  await restore();

  const { consumers } = await managerOf(server);
  await eventually(async () => expect((await consumers.info(queues, 'q')).config.ack_wait).toBe(1_000_000_000));
});

it('keeps to the max_payload that the server comes back with, and still reads what it stored before', async () => {
  const server = await serverForTest();
  const engine = await engineForTest(server.url);
  const large = Buffer.alloc(1_500_000, 'spillway');
  engine.bus.subscribe('echo', (bytes, reply) => reply(bytes));
  await engine.blobs.put('owner', 'before', large);

  await setMaxPayload(server, 65_536);

  await onceAvailable(() => engine.logs.last('l'));
  expect(engine.maxRecordBytes).toBe(64_512);
  await engine.blobs.put('owner', 'after', large);
  const read = [
    await engine.blobs.get('owner', 'before'),
    await engine.blobs.get('owner', 'after'),
    await engine.bus.request('echo', large, 10_000),
  ];
  expect(read.map(digestOf)).toEqual([large, large, large].map(digestOf));
});
