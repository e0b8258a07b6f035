import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createConnection, createServer, type AddressInfo, type Socket } from 'node:net';
import { pipeline } from 'node:stream';
import { connect } from 'nats';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { logsStreamOf, startNatsCluster, type NatsCluster, type NatsServer } from '../support/nats-server.ts';
import { bytesOf, digestOf, eventually, numbers, present, take, textsIn, writeMany } from './contract-kit.ts';
import { raceWriters } from './contract-logs.ts';
import { engineForTest, onceAvailable } from './nats-kit.ts';
import { streamsAt } from './nats-setup-kit.ts';

let cluster: NatsCluster;
beforeAll(async () => void (cluster = await startNatsCluster()), 300_000);
afterAll(() => cluster?.stop());

it('lets many engines create the streams and a queue at once, on three replicas', async () => {
  const engines = await Promise.all(numbers(6).map((index) => engineForTest(present(cluster.servers[index % 3]).url)));
  const takers = await Promise.all(engines.slice(0, 3).map((engine) => take(engine, 'shared')));
  await present(engines[5]).queues.enqueue('shared', bytesOf('work'));
  await eventually(() => expect(takers.flatMap((taker) => taker.texts())).toEqual(['work']));
  for (const { monitorUrl } of cluster.servers) {
    await eventually(async () =>
      expect(await (await fetch(`${monitorUrl}/jsz?streams=true`)).text()).toContain(logsStreamOf()),
    );
  }
});

it('lets exactly one of the writers on different servers win each of 300 races', async () => {
  const engines = await Promise.all(cluster.servers.map((server) => engineForTest(server.url)));
  await raceWriters(engines, 'contested', 300);
});

it('moves large values and long logs between servers', async () => {
  const [one, two] = [
    await engineForTest(present(cluster.servers[0]).url),
    await engineForTest(present(cluster.servers[1]).url),
  ];
  two.bus.subscribe('echo', (bytes, reply) => reply(bytes), 'g');
  const value = randomBytes(5 * one.maxRecordBytes);
  await one.blobs.put('o', 'n', value);
  await writeMany(2000, (index) => one.logs.append('long', bytesOf(index)));
  for (const { blobs, logs } of [one, two]) {
    expect(digestOf(await blobs.get('o', 'n'))).toBe(digestOf(value));
    expect(await textsIn(logs.read('long', 0))).toEqual(numbers(2000).map(String));
  }
  expect(digestOf(await one.bus.request('echo', value, 10_000))).toBe(digestOf(value));
});

it('keeps its records and goes on consuming when its server, the leader of the logs, is killed', async () => {
  await engineForTest(cluster.url);
  const engine = await engineForTest((await cluster.leader(logsStreamOf())).url);
  const taker = await take(engine, 'q');
  const sequence = await engine.logs.append('l', bytesOf('before'), 0);

  const killed = await cluster.killLeader(logsStreamOf());
  expect((await onceAvailable(() => engine.logs.last('l')))?.sequence).toBe(sequence);
  await engine.logs.append('l', bytesOf('after'), sequence);
  await onceAvailable(() => engine.queues.enqueue('q', bytesOf('work')));
  await eventually(() => expect(taker.texts()).toContain('work'), 30_000);

  await killed.restart();
  const returned = await engineForTest(killed.url);
  expect(await onceAvailable(() => textsIn(returned.logs.read('l', 0)))).toEqual(['before', 'after']);
}, 90_000);

it('keeps every record on a replica that was away while maxBytes was lowered', async () => {
  const [namespace, stream] = ['lowered', logsStreamOf('lowered')];
  const [staying, , away] = cluster.servers.map(present) as [NatsServer, NatsServer, NatsServer];
  const engine = await engineForTest(staying.url, { namespace, maxBytes: 10_000_000 });
  await away.kill();
  for (const index of numbers(50)) await onceAvailable(() => engine.logs.append(`l${index}`, new Uint8Array(2000), 0));
  await engineForTest(staying.url, { namespace, maxBytes: 100_000 });
  await away.restart();

  const stateOn = async ({ monitorUrl }: NatsServer): Promise<object | undefined> => {
    const report = (await (await fetch(`${monitorUrl}/jsz?streams=true`)).json()) as {
      account_details: { stream_detail: { name: string; state: object }[] }[];
    };
    return report.account_details.flatMap((account) => account.stream_detail).find(({ name }) => name === stream)
      ?.state;
  };
  await eventually(async () => expect(await stateOn(away)).toMatchObject({ last_seq: 50, messages: 50 }), 30_000);
  expect(await onceAvailable(() => engine.fullness())).toBe(1);
}, 90_000);

it('does not put its own replicas back when it reconnects', async () => {
  // The one copy that is left may be on any server, so none may be one that an earlier test has killed.
  const own = await startNatsCluster();
  onTestFinished(() => own.stop());
  const server = present(own.servers[0]);
  const namespace = 'scaled';
  const sockets: Socket[] = [];
  const relay = createServer((socket) => {
    const onward = createConnection(server.port, '127.0.0.1');
    sockets.push(socket);
    pipeline(socket, onward, socket, () => {});
  }).listen(0, '127.0.0.1');
  onTestFinished(() => void relay.close());
  await once(relay, 'listening');
  const servers = `127.0.0.1:${(relay.address() as AddressInfo).port}`;
  const old = await engineForTest({ servers, ignoreClusterUpdates: true }, { namespace, replicas: 3 });
  await engineForTest(own.url, { namespace, replicas: 1 });
  const reconnected = new Promise<void>((resolve) => old.onReconnect(resolve));
  for (const socket of sockets) socket.destroy();
  await reconnected;
  // More round trips than it takes to read a stream's settings and change them.
  for (const index of numbers(20)) await onceAvailable(() => old.logs.append('l', bytesOf(index)));
  await old.close();

  const client = await connect({ servers: server.url });
  onTestFinished(() => client.close());
  const { streams } = await client.jetstreamManager();
  expect((await streams.info(logsStreamOf(namespace))).config.num_replicas).toBe(1);
}, 90_000);

it('sets itself up again when all three servers come back empty, and lets no old ack delete a new message', async () => {
  const namespace = 'wiped';
  const engine = await engineForTest(cluster.url, { namespace, maxBytes: 1_000_000 });
  const taker = await take(engine, 'q');
  await engine.logs.append('l', bytesOf('lost'), 0);
  await engine.queues.enqueue('q', bytesOf('old'));
  await eventually(() => expect(taker.texts()).toContain('old'));

  await Promise.all(cluster.servers.map((server) => server.kill()));
  await Promise.all(cluster.servers.map((server) => server.restart({ wipe: true })));

  await onceAvailable(() => engine.queues.enqueue('q', bytesOf('new')));
  await eventually(() => expect(taker.texts()).toContain('new'), 30_000);
  present(taker.leases[0]).ack();
  expect(await onceAvailable(() => textsIn(engine.logs.read('l', 0)))).toEqual([]);
  expect(await onceAvailable(() => textsIn(engine.queues.leased('q')))).toContain('new');
  const { config } = await (await streamsAt({ servers: cluster.url.split(',') })).info(logsStreamOf(namespace));
  expect(config).toMatchObject({ num_replicas: 3, max_bytes: 400_000 });
}, 90_000);
