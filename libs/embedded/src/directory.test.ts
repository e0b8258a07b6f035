import { chmodSync, mkdirSync, mkdtempSync, readdirSync, rmSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { UsageError } from '@spillway/base';
import { open as openLmdb } from 'lmdb';
import { afterEach, beforeEach, expect, it, onTestFinished } from 'vitest';
import { openEmbeddedEngine } from './engine.ts';

const fail = (fields: unknown, message: string) => expect.unreachable(message);
const logger = { debug: fail, info: fail, warn: fail, error: fail };
const bytes = Buffer.from('bytes');

let scratch: string;
let dir: string;
let home: string;

beforeEach(() => {
  scratch = mkdtempSync(join(tmpdir(), 'spillway-'));
  dir = join(scratch, 'my.state');
  home = join(dir, 'default');
});

afterEach(() => {
  rmSync(scratch, { recursive: true });
});

async function refusal() {
  const error: unknown = await openEmbeddedEngine({ dir, logger }).catch((error: unknown) => error);
  expect(error).toBeInstanceOf(UsageError);
  return (error as UsageError).message.replace(home, 'HOME');
}

it('refuses a dir that is a file', async () => {
  writeFileSync(dir, '');
  expect(await refusal()).toBe(
    'Cannot open the store in HOME: a part of that path is a file. Choose another directory.',
  );
});

it('refuses a dir that this user may not write', async () => {
  mkdirSync(dir, { mode: 0o555 });
  chmodSync(scratch, 0o755);
  // Root may write anywhere.
  const isRoot = process.geteuid?.() === 0;
  if (isRoot) process.seteuid?.(65534);
  try {
    expect(await refusal()).toContain('this user may not write there. Change its permissions');
  } finally {
    if (isRoot) process.seteuid?.(0);
  }
});

it.each([10, 100_000])('refuses a data file of %i bytes of something else', async (size) => {
  mkdirSync(home, { recursive: true });
  writeFileSync(join(home, 'data.mdb'), Buffer.alloc(size, 'junk'));
  expect(await refusal()).toContain('data.mdb is damaged at byte 0, or is not a Spillway store. Stop every process');
});

it('refuses a data file that has been cut short', async () => {
  const engine = await openEmbeddedEngine({ dir, logger });
  for (let count = 0; count < 5; count++) await engine.logs.append('log', new Uint8Array(500_000));
  await engine.close();
  truncateSync(join(home, 'data.mdb'), 1_000_000);
  expect(await refusal()).toContain('data.mdb has been cut short');
});

it("refuses another program's database", async () => {
  const other = openLmdb({ path: home, noSubdir: false });
  await other.put('theirs', 1);
  await other.close();
  expect(await refusal()).toContain('it holds the database of another program');
});

it.each(['lock.mdb', 'data.mdb', 'recent.wal'])('refuses a store whose %s is a directory', async (name) => {
  mkdirSync(join(home, name), { recursive: true });
  expect(await refusal()).toContain('Choose another directory');
});

it('lets only its user read what it stores', async () => {
  const umask = process.umask(0);
  onTestFinished(() => void process.umask(umask));
  const engine = await openEmbeddedEngine({ dir, logger });
  await engine.blobs.put('owner', 'name', bytes);
  await engine.presence.announce('worker', bytes);
  const paths = ['.', ...readdirSync(dir, { recursive: true, encoding: 'utf8' })];
  expect(paths.filter((path) => statSync(join(dir, path)).mode & 0o077)).toEqual([]);
  await engine.close();
});

it('keeps namespaces apart, and inside its dir', async () => {
  for (const namespace of ['a', 'A', '../a', '.']) {
    const engine = await openEmbeddedEngine({ dir, namespace, logger });
    await engine.logs.append('log', bytes, 0);
    await engine.close();
  }
  expect(readdirSync(scratch)).toEqual(['my.state']);
});

it('refuses new data at maxBytes, and takes it again once room is made', async () => {
  const engine = await openEmbeddedEngine({ dir, maxBytes: 10_000, logger });
  await engine.logs.append('log', new Uint8Array(4000));
  await engine.blobs.put('owner', 'name', new Uint8Array(6000));
  expect(await engine.fullness()).toBe(1);
  await expect(engine.logs.append('log', bytes)).rejects.toMatchObject({ code: 'full' });
  await expect(engine.blobs.put('owner', 'more', bytes)).rejects.toMatchObject({ code: 'full' });
  await Promise.all([engine.logs.remove('log'), engine.blobs.remove('owner')]);
  expect(await engine.fullness()).toBe(0);
  await engine.logs.append('log', bytes, 0);
  await engine.close();
});
