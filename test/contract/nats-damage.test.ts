import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import type { NatsServer } from '../support/nats-server.ts';
import { all, bytesOf, numbers, textsIn } from './contract-kit.ts';
import { engineForTest, serverForTest } from './nats-kit.ts';
import { recordingLogger } from './nats-setup-kit.ts';

/** A server that holds ten values in a log, as blobs and in an index. */
async function filledServer(): Promise<NatsServer> {
  const server = await serverForTest();
  const engine = await engineForTest(server.url);
  for (const index of numbers(10)) {
    const bytes = bytesOf(`<value ${index}>`);
    await engine.logs.append('l', bytes);
    await engine.blobs.put('o', `n${index}`, bytes);
    await engine.indexes.put('runs', `k${index}`, bytes);
  }
  await engine.close();
  return server;
}

function flipBit(server: NatsServer, kind: string, index: number): void {
  const file = join(server.store, 'jetstream', '$G', 'streams', `spillway_spillway_${kind}`, 'msgs', '1.blk');
  const bytes = readFileSync(file);
  const at = bytes.indexOf(`<value ${index}>`);
  bytes.writeUInt8(bytes.readUInt8(at) ^ 1, at);
  writeFileSync(file, bytes);
}

it("rejects with damaged for a log's last record, and does not take the log for empty", async () => {
  const server = await filledServer();
  // The last record of the file belongs to another log, since the server checks that one when it starts.
  const writer = await engineForTest(server.url);
  await writer.logs.append('other', bytesOf('whole'));
  await writer.close();
  await server.shutDown();
  flipBit(server, 'logs', 9);
  await server.restart();

  const { logs } = await engineForTest(server.url);
  await expect(logs.last('l')).rejects.toMatchObject({ code: 'damaged' });
  await expect(all(logs.read('l', 0))).rejects.toThrow(
    'has a message for spillway.spillway.logs.l in the stream spillway_spillway_logs, but cannot read it',
  );
  expect(await textsIn(logs.read('other', 0))).toEqual(['whole']);
  expect(await logs.last('absent')).toBeUndefined();
});

it('tells a damaged blob from a missing one', async () => {
  const server = await filledServer();
  await server.shutDown();
  flipBit(server, 'blobs', 4);
  await server.restart();

  const { blobs } = await engineForTest(server.url);
  await expect(blobs.get('o', 'n4')).rejects.toMatchObject({ code: 'damaged' });
  await expect(blobs.get('o', 'absent')).rejects.toMatchObject({ code: 'missing' });
  expect(await blobs.get('o', 'n5')).toHaveLength(9);
});

it('logs the entries that a scan could not read', async () => {
  const server = await filledServer();
  await server.shutDown();
  flipBit(server, 'runs', 4);
  await server.restart();

  const logger = recordingLogger();
  const { indexes } = await engineForTest(server.url, { logger });
  expect(await all(indexes.scan('runs'))).toHaveLength(9);
  expect(logger.lines).toContainEqual(expect.objectContaining({ stream: 'spillway_spillway_runs', entries: 1 }));
});

it('logs what a killed server cut from a damaged file when it started', async () => {
  const server = await filledServer();
  await server.kill();
  flipBit(server, 'logs', 9);
  await server.restart();

  const logger = recordingLogger();
  await engineForTest(server.url, { logger });
  expect(logger.lines).toContainEqual({
    message: "NATS has dropped a damaged or half-written part of a stream. Check the server's disk.",
    stream: 'spillway_spillway_logs',
    bytes: 63,
  });
});
