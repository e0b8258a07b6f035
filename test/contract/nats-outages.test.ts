import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it } from 'vitest';
import { bytesOf, eventually, LEASE_MS, quiet, take, textOf, textsIn } from './contract-kit.ts';
import { engineForTest, onceAvailable, serverForTest, useHolders } from './nats-kit.ts';

const unavailable = { name: 'EngineError', code: 'unavailable' };
const startHolder = useHolders();

it('rejects calls while the server is down, and carries on by itself when it is back', async () => {
  const server = await serverForTest();
  const engine = await engineForTest(server.url);
  engine.bus.subscribe('echo', (bytes, reply) => reply(bytes));
  await engine.presence.announce('w', bytesOf('worker'));
  const taker = await take(engine, 'q');
  const sequence = await engine.logs.append('l', bytesOf('before'), 0);

  await server.kill();
  await expect(engine.logs.append('l', bytesOf('lost'), sequence)).rejects.toMatchObject(unavailable);
  await expect(engine.queues.enqueue('q', bytesOf('lost'))).rejects.toMatchObject(unavailable);
  await expect(engine.bus.request('echo', bytesOf('?'), 60_000)).rejects.toMatchObject(unavailable);
  await expect(engine.presence.probe('w')).rejects.toMatchObject(unavailable);
  await expect(engine.bus.flush()).rejects.toMatchObject(unavailable);
  await server.restart();

  await onceAvailable(() => engine.logs.append('l', bytesOf('after'), sequence));
  expect(await engine.presence.probe('still reconnecting')).toBe('silent');
  expect(await textsIn(engine.logs.read('l', 0))).toEqual(['before', 'after']);
  expect(textOf(await engine.bus.request('echo', bytesOf('hello'), 5000))).toBe('hello');
  await eventually(async () => expect(await engine.presence.probe('w')).toBe('alive'));
  await engine.queues.enqueue('q', bytesOf('work'));
  await sleep(1.5 * LEASE_MS);
  await eventually(() => expect(taker.texts()).toEqual(['work']));
});

it('sets itself up again on a server that comes back empty', async () => {
  const server = await serverForTest();
  const engine = await engineForTest(server.url);
  const taker = await take(engine, 'q');
  await server.restart({ wipe: true });
  await onceAvailable(() => engine.queues.enqueue('q', bytesOf('work')));
  await eventually(() => expect(taker.texts()).toEqual(['work']));
});

it('rejects a call to a frozen server in bounded time, and lets a process close and exit meanwhile', async () => {
  const server = await serverForTest();
  const engine = await engineForTest(server.url);
  const holder = startHolder({ files: { url: server.url }, namespace: 'spillway' });
  await holder.says('ready');
  await server.freeze();
  holder.process.kill('SIGTERM');
  await expect(engine.logs.last('l')).rejects.toMatchObject(unavailable);
  expect(await holder.exited).toEqual([0, null]);
  await server.thaw();
  expect(await engine.logs.last('l')).toBeUndefined();
});

it('recovers from attempts to reconnect that time out, with one connection', async () => {
  const server = await serverForTest();
  const impatient = { servers: server.url, name: 'impatient', pingInterval: 100, timeout: 300 };
  const engine = await engineForTest(impatient);
  await server.freeze();
  await expect(engine.logs.last('l')).rejects.toMatchObject(unavailable);
  await sleep(1000);
  await server.thaw();
  await onceAvailable(() => engine.logs.last('l'));
  await eventually(async () => {
    expect(await (await fetch(`${server.monitorUrl}/connz`)).json()).toMatchObject({ num_connections: 1 });
  });
});

it('goes on after a receiver or a consumer throws', async () => {
  const server = await serverForTest();
  const errors: string[] = [];
  const logger = { debug() {}, info() {}, warn() {}, error: (_: object, message: string) => errors.push(message) };
  const engine = await engineForTest(server.url, { logger });
  const fail = (): never => {
    throw new Error('a bug');
  };
  engine.bus.subscribe('s', fail);
  engine.bus.publish('s', bytesOf('x'));
  await engine.queues.consume('q', { hasRoom: () => true, receive: fail });
  await engine.queues.enqueue('q', bytesOf('x'));
  await eventually(() => expect(errors).toEqual(['A receiver threw', 'A consumer threw']));
  expect(await engine.logs.last('l')).toBeUndefined();
});

it('gives up on a frozen server though much is still waiting to be sent to it', async () => {
  const server = await serverForTest();
  const warnings: string[] = [];
  const logger = { ...quiet, warn: (_: object, message: string) => warnings.push(message) };
  const engine = await engineForTest({ servers: server.url, pingInterval: 100 }, { logger });
  await server.freeze();
  warnings.length = 0;
  // More than the kernel's buffers take.
  for (let count = 0; count < 32; count++) engine.bus.publish('s', new Uint8Array(engine.maxRecordBytes));
  await eventually(() => expect(warnings).toContain('Lost the connection to NATS; reconnecting'));
  await server.thaw();
  expect(await onceAvailable(() => engine.logs.last('l'))).toBeUndefined();
});
