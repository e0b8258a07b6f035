import { rmSync, statSync, writeFileSync } from 'node:fs';
import type * as fs from 'node:fs';
import type * as zlib from 'node:zlib';
import { loadFileUpgrade } from '@spillway/migration';
import { open as openLmdb } from 'lmdb';
import { expect, it, vi } from 'vitest';
import { archivePath, unpack } from '../storage/formats/archive.ts';
import { all, numbers } from './contract-kit.ts';
import { filesOf, flipped, newDir, open as openAsItIs, pathIn } from './embedded-kit.ts';

const hooks = vi.hoisted(() => ({ atEachStep: (): void => undefined, bigRecordsUntilFullDisk: Infinity }));

vi.mock('node:fs', async (original) => {
  const real = await original<typeof fs>();
  const watched =
    <A extends unknown[]>(call: (...given: A) => void) =>
    (...given: A) => {
      hooks.atEachStep();
      call(...given);
      hooks.atEachStep();
    };
  return { ...real, ftruncateSync: watched(real.ftruncateSync), fdatasyncSync: watched(real.fdatasyncSync) };
});

vi.mock('node:zlib', async (original) => {
  const real = await original<typeof zlib>();
  const crc32: typeof real.crc32 = (data, start) => {
    // This is how LMDB reports a write that the disk took only a part of.
    if (Buffer.from(data as Buffer).includes('lbig') && hooks.bigRecordsUntilFullDisk-- === 0)
      throw Object.assign(new Error('Input/output error'), { code: 5 });
    return real.crc32(data, start);
  };
  return { ...real, crc32 };
});

const open = async (dir: string) => openAsItIs(dir, { upgrade: await loadFileUpgrade() });

function storeOfFormat1(): string {
  const dir = newDir();
  unpack(archivePath(1, 'embedded'), dir);
  return dir;
}

async function contentOf(dir: string) {
  const engine = await open(dir);
  const entries = await all(engine.indexes.scan('runs'));
  const logs = await Promise.all(entries.map(({ key }) => all(engine.logs.read(`journal/${key}`, 0))));
  await engine.close();
  return { runs: entries.length, records: logs.flat().length };
}

const lmdbIn = (dir: string) =>
  openLmdb<Buffer, Buffer>({
    path: pathIn(dir, '.'),
    encoding: 'binary',
    keyEncoding: 'binary',
    overlappingSync: false,
  });

/** What Spillway 0.1 reads at the start of each transaction. It refuses to go on without it, and to open any format but 1. */
async function oldCheckpointIn(dir: string) {
  const db = lmdbIn(dir);
  const format = db.get(Buffer.alloc(10))?.readDoubleLE(0);
  await db.close();
  return format;
}

const whole = { runs: 36, records: 109 };

it('finishes an upgrade that was stopped at any step', async () => {
  const dir = storeOfFormat1();
  const stops: ReturnType<typeof filesOf>[] = [];
  hooks.atEachStep = () => stops.push(filesOf(dir));
  expect(await contentOf(dir)).toEqual(whole);
  hooks.atEachStep = () => undefined;
  expect(stops).toHaveLength(4);
  for (const files of stops) expect(await contentOf(newDir(files))).toEqual(whole);
});

it('upgrades a large store in little more room than it has, and goes on after a full disk', async () => {
  const dir = storeOfFormat1();
  const db = lmdbIn(dir);
  db.transactionSync(() => {
    for (const index of numbers(200)) {
      // The key of a record of the log "big": the length of its bucket's name, that name, and its sequence.
      const key = Buffer.concat([Buffer.from('\0\x04lbig'), Buffer.alloc(8)]);
      key.writeDoubleBE(index + 1, 6);
      db.putSync(key, Buffer.alloc(200_000, index));
    }
  });
  await db.close();
  const sizeBefore = statSync(pathIn(dir, 'data.mdb')).size;

  hooks.bigRecordsUntilFullDisk = 100;
  await expect(open(dir)).rejects.toThrow('the disk is full or faulty. Free some space');

  expect(await contentOf(dir)).toEqual(whole);
  const records = await all((await open(dir)).logs.read('big', 0));
  expect(records.filter(({ bytes }, index) => Buffer.alloc(200_000, index).equals(bytes))).toHaveLength(200);
  expect(statSync(pathIn(dir, 'data.mdb')).size).toBeLessThan(1.5 * sizeBefore);
});

it('shuts Spillway 0.1 out of an upgraded store, and of a new one', async () => {
  const [upgraded, made] = [storeOfFormat1(), newDir()];
  expect(await oldCheckpointIn(upgraded)).toBe(1);
  for (const dir of [upgraded, made]) await (await open(dir)).close();
  expect([await oldCheckpointIn(upgraded), await oldCheckpointIn(made)]).toEqual([undefined, 2]);
});

it('does not upgrade a store whose log is damaged, until the user accepts the loss', async () => {
  const dir = storeOfFormat1();
  writeFileSync(pathIn(dir, 'recent.wal'), flipped(filesOf(dir)['recent.wal'], 40));
  await expect(open(dir)).rejects.toThrow('recent.wal is damaged: it can be read up to byte 0, and has commits after');
  expect(await oldCheckpointIn(dir)).toBe(1);
  writeFileSync(pathIn(dir, 'accept-loss'), '');
  expect((await contentOf(dir)).runs).toBeLessThan(whole.runs);
});

it('does not upgrade a store whose log has been deleted', async () => {
  const dir = storeOfFormat1();
  rmSync(pathIn(dir, 'recent.wal'));
  await expect(open(dir)).rejects.toThrow('recent.wal is missing');
});
