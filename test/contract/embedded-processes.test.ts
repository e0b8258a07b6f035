import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { openEmbeddedEngine } from '@spillway/embedded';
import type { Engine, Lease } from '@spillway/engine';
import { build } from 'esbuild';
import { afterAll, afterEach, beforeAll, beforeEach, expect, it } from 'vitest';

const fail = (fields: unknown, message: string) => expect.unreachable(message);
const logger = { debug: fail, info: fail, warn: fail, error: fail };
const text = (bytes: Uint8Array) => Buffer.from(bytes).toString();

const children: ChildProcess[] = [];
let buildDir: string;
let scratch: string;
let dir: string;
let engine: Engine;

beforeAll(async () => {
  // Inside the checkout, where the child finds node_modules.
  const cache = join(import.meta.dirname, '../../.cache');
  mkdirSync(cache, { recursive: true });
  buildDir = mkdtempSync(join(cache, 'embedded-'));
  await build({
    entryPoints: [join(import.meta.dirname, 'embedded-child.ts')],
    outfile: join(buildDir, 'child.js'),
    bundle: true,
    packages: 'external',
    platform: 'node',
    format: 'esm',
  });
});

beforeEach(async () => {
  scratch = mkdtempSync(join(tmpdir(), 'spillway-'));
  // Longer than a socket's path may be.
  dir = join(scratch, 'deep'.repeat(30), 'state.v1');
  engine = await openEmbeddedEngine({ dir, logger });
});

afterEach(async () => {
  for (const child of children.splice(0)) child.kill('SIGKILL');
  await engine.close();
  rmSync(scratch, { recursive: true, maxRetries: 3 });
});

afterAll(() => {
  rmSync(buildDir, { recursive: true });
});

function start(role: string, argument = '') {
  const child = spawn(process.execPath, [join(buildDir, 'child.js'), role, dir, argument], {
    stdio: ['pipe', 'pipe', 'inherit'],
  });
  children.push(child);
  const lines: string[] = [];
  const output = createInterface(child.stdout).on('line', (line) => lines.push(line));
  const exited = once(child, 'close').then(([status]) => status as number | null);
  const kill = () => (child.kill('SIGKILL'), exited);
  return { lines, spoke: once(output, 'line'), exited, kill, tell: () => child.stdin.write('go\n') };
}

async function consume() {
  const leases: Lease[] = [];
  await engine.queues.consume('work', { hasRoom: () => true, receive: (lease) => leases.push(lease) });
  return leases;
}

async function startHolder(role: 'hold' | 'block') {
  await engine.queues.enqueue('work', Buffer.from('job'));
  const holder = start(role);
  await holder.spoke;
  return holder;
}

it('gives the lease of a killed process to one that is already running', async () => {
  const holder = await startHolder('hold');
  const leases = await consume();
  await holder.kill();
  await expect.poll(() => leases.map(({ bytes }) => text(bytes)), { timeout: 2000 }).toEqual(['job']);
  expect(await engine.presence.probe('child')).toBe('gone');
});

it('gives the lease of a killed process to the next one to start, and clears up after it', async () => {
  const holder = await startHolder('hold');
  await engine.close();
  await holder.kill();
  engine = await openEmbeddedEngine({ dir, logger });
  const leases = await consume();
  await new Promise(setImmediate);
  expect(leases.map(({ bytes }) => text(bytes))).toEqual(['job']);
  await engine.close();
  expect(readdirSync(join(dir, 'default')).sort()).toEqual([
    '.gitignore',
    'blobs',
    'data.mdb',
    'lock.mdb',
    'recent.wal',
  ]);
});

it('gives up the lease of a process that exits without closing', async () => {
  const holder = await startHolder('hold');
  holder.tell();
  expect(await holder.exited).toBe(0);
  const leases = await consume();
  await expect.poll(() => leases.length).toBe(1);
});

it('leaves a process whose main thread is blocked alive, with its lease, and is not held up by it', async () => {
  await startHolder('block');
  const leases = await consume();
  for (let probes = 0; probes < 1000; probes++) expect(await engine.presence.probe('child')).toBe('alive');
  await engine.logs.append('log', Buffer.from('record'), 0);
  await sleep(300);
  expect(leases).toEqual([]);
  expect((await engine.presence.list()).map(text)).toEqual(['child']);
});

it('keeps a message in the process that enqueued it, if that has room', async () => {
  await startHolder('hold');
  const leases = await consume();
  for (let count = 1; count <= 20; count++) await engine.queues.enqueue('work', Buffer.from('mine'));
  // The other process may poll in the microseconds between storing a message and leasing it.
  expect(leases.length).toBeGreaterThanOrEqual(19);
});

it('keeps every append that had resolved, whenever SIGKILL comes', async () => {
  const resolved: number[] = [];
  for (const afterMs of [0, 7, 19, 31, 47, 61]) {
    const writer = start('appendUntilKilled');
    await writer.spoke;
    await sleep(afterMs);
    await writer.kill();
    resolved.push(...writer.lines.map(Number));
  }
  const stored = new Set<number>();
  let previous = 0;
  for await (const { sequence, bytes } of engine.logs.read('log', 0)) {
    expect(Buffer.alloc(20_000, previous % 251).equals(bytes)).toBe(true);
    stored.add((previous = sequence));
  }
  expect(resolved.filter((sequence) => !stored.has(sequence))).toEqual([]);
});

it('removes the unfinished blob of a killed process, and not that of a living one', async () => {
  const draftsAfterOpening = async () => {
    await (await openEmbeddedEngine({ dir, logger })).close();
    return readdirSync(dir, { recursive: true, encoding: 'utf8' }).filter((name) => name.endsWith('.tmp')).length;
  };
  const writer = start('stallInBlob');
  await writer.spoke;
  expect(await draftsAfterOpening()).toBe(1);
  await writer.kill();
  expect(await draftsAfterOpening()).toBe(0);
});

it('lets one process win each expected sequence', async () => {
  const racers = [1, 2, 3].map(() => start('count', '300'));
  await Promise.all(racers.map(({ spoke }) => spoke));
  for (const { tell } of racers) tell();
  expect(await Promise.all(racers.map(({ exited }) => exited))).toEqual([0, 0, 0]);
  const numbers: number[] = [];
  for await (const { bytes } of engine.logs.read('counter', 0)) numbers.push(Buffer.from(bytes).readUInt32LE());
  expect(numbers).toEqual(Array.from({ length: 900 }, (_, index) => index + 1));
});

it('opens while the last other process is closing', async () => {
  await engine.close();
  const racers = [1, 2].map(() => start('reopen'));
  await Promise.all(racers.map(({ spoke }) => spoke));
  for (const { tell } of racers) tell();
  expect(await Promise.all(racers.map(({ exited }) => exited))).toEqual([0, 0]);
});

it('lets a process exit without closing, but only after its writes', async () => {
  const news: string[] = [];
  engine.bus.subscribe('news', (bytes) => news.push(text(bytes)));
  const leases = await consume();
  expect(await start('sendWithoutClosing').exited).toBe(0);
  await expect.poll(() => [news, leases.map(({ bytes }) => text(bytes))]).toEqual([['hello'], ['job']]);
  expect(text(await engine.blobs.get('owner', 'name'))).toBe('blob');
});

it('does not grow with the blobs that it stores and reads', async () => {
  const child = start('storeBlobs');
  expect(await child.exited).toBe(0);
  expect(Number(child.lines[0])).toBeLessThan(100);
});
