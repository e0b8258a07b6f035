import { expect, it } from 'vitest';
import { all, blockThread, bytesOf, numbers, quiet, writeMany } from './contract-kit.ts';
import { engineForTest, serverForTest } from './nats-kit.ts';

// The server cuts off a client for which more than 64 MB are waiting.

async function watchedEngine() {
  const warnings: string[] = [];
  const logger = { ...quiet, warn: (_: object, message: string) => warnings.push(message) };
  return { warnings, engine: await engineForTest((await serverForTest()).url, { logger }) };
}

it('reads 256 MB of blobs that are all asked for at once', async () => {
  const { blobs } = await engineForTest((await serverForTest()).url);
  await blobs.put('o', 'n', new Uint8Array(512 * 1024));
  const sizes = Promise.all(numbers(512).map(async () => (await blobs.get('o', 'n')).length));
  setImmediate(blockThread, 200);
  expect(new Set(await sizes)).toEqual(new Set([512 * 1024]));
});

it('reads many long logs of large records at once, without losing its connection', async () => {
  const { engine, warnings } = await watchedEngine();
  const { logs } = engine;
  await writeMany(16, (index) => logs.append('l', bytesOf(index)));
  await writeMany(32, () => logs.append('l', new Uint8Array(500_000)));
  const lengths = await Promise.all(numbers(20).map(async () => (await all(logs.read('l', 0))).length));
  expect([new Set(lengths), warnings]).toEqual([new Set([48]), []]);
});

it('reads the large last records of many logs at once, without losing its connection', async () => {
  const { engine, warnings } = await watchedEngine();
  await engine.logs.append('l', new Uint8Array(1_000_000));
  const sizes = Promise.all(numbers(128).map(async () => (await engine.logs.last('l'))?.bytes.length));
  setImmediate(blockThread, 1000);
  expect([new Set(await sizes), warnings]).toEqual([new Set([1_000_000]), []]);
});

it('gives each of many gets at once its own answer, also where some find nothing', async () => {
  const { logs } = (await watchedEngine()).engine;
  await logs.append('1', bytesOf(1));
  const found = await Promise.all(numbers(200).map(async (n) => (await logs.last(`${n % 2}`)) !== undefined));
  expect(found).toEqual(numbers(200).map((n) => n % 2 === 1));
});
