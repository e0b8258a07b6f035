import type * as fs from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Engine } from '@spillway/engine';
import fc from 'fast-check';
import { openRuntime, pipeline } from 'spillway';
import { beforeEach, expect, it, onTestFinished, vi } from 'vitest';
import { bytesOf, eventually, numbers, take, textsIn } from './contract-kit.ts';
import { filesOf, newDir, open, takeCheckpoint, type Files } from './embedded-kit.ts';

/** Watches the real syncs of the log. Each makes safe what the file held when it began. */
const disk = vi.hoisted(() => ({
  log: Buffer.alloc(0),
  syncs: 0,
  gate: Promise.resolve(),
  nextError: null as Error | null,
}));

vi.mock('node:fs', async (original) => {
  const real = await original<typeof fs>();
  const contentOf = (fd: number) => {
    const bytes = Buffer.alloc(real.fstatSync(fd).size);
    real.readSync(fd, bytes, 0, bytes.length, 0);
    return bytes;
  };
  return {
    ...real,
    fdatasyncSync(fd: number) {
      real.fdatasyncSync(fd);
      disk.log = contentOf(fd);
    },
    fdatasync(fd: number, done: fs.NoParamCallback) {
      const [content, failure] = [contentOf(fd), disk.nextError];
      disk.nextError = null;
      disk.syncs++;
      void disk.gate.then(() =>
        real.fdatasync(fd, (error) => {
          if (!error && !failure) disk.log = content;
          done(error ?? failure);
        }),
      );
    },
  };
});

beforeEach(() => {
  disk.log = Buffer.alloc(0);
});

/** Returns what lets the syncs finish. */
function holdSyncs(): () => void {
  let letGo!: () => void;
  disk.gate = new Promise((resolve) => (letGo = resolve));
  onTestFinished(letGo);
  return letGo;
}

const sectorBytes = 512;

/** The files after a power cut now. Of the log's unsynced sectors, only those that `survives` picks have been written. */
function cutPower(dir: string, survives: (sector: number) => boolean): Files {
  const files = filesOf(dir);
  const written = files['recent.wal'];
  const log = Buffer.concat([disk.log], survives(written.length) ? written.length : disk.log.length);
  for (let at = 0; at < log.length; at += sectorBytes) {
    if (survives(at / sectorBytes)) written.copy(log, at, at, at + sectorBytes);
  }
  return { ...files, 'recent.wal': log };
}

const padded = (n: number) => bytesOf(String(n).padEnd(700));
const numbersIn = (texts: string[]) => texts.map(Number).sort((a, b) => a - b);

/** Three writers at once, across a checkpoint. Cuts the power at each acknowledgement. */
async function cutsOfWorkload(sync: boolean) {
  const dir = newDir();
  const engine = await open(dir, { sync });
  const coins = fc.sample(fc.boolean(), { seed: 1, numRuns: 997 });
  const acknowledged = { log: 0, queue: 0, index: 0 };
  const cuts: { files: Files; acknowledged: typeof acknowledged }[] = [];
  const writer = async (kind: keyof typeof acknowledged, write: (n: number) => Promise<unknown>) => {
    for (const n of numbers(10)) {
      if (kind === 'log' && n === 7) await takeCheckpoint(engine);
      await write(n);
      acknowledged[kind]++;
      const survives = (sector: number) => cuts.length % 3 > 0 && coins[(sector + 31 * cuts.length) % 997] === true;
      cuts.push({ files: cutPower(dir, survives), acknowledged: { ...acknowledged } });
      await sleep(cuts.length % 3);
    }
  };
  await Promise.all([
    writer('log', (n) => engine.logs.append('log', padded(n))),
    writer('queue', (n) => engine.queues.enqueue('queue', padded(n))),
    writer('index', (n) => engine.indexes.put('runs', String(n), padded(n))),
  ]);
  await engine.close();
  return cuts;
}

/** How many of each writer's writes there are. They must be its first ones, and the store must take more. */
async function survivorsIn(files: Files) {
  const engine = await open(newDir(files));
  const log = numbersIn(await textsIn(engine.logs.read('log', 0)));
  const index = numbersIn(await textsIn(engine.indexes.scan('runs')));
  const queue = await engine.queues.depth('queue');
  expect([log, index]).toEqual([numbers(log.length), numbers(await engine.indexes.size('runs'))]);
  await engine.logs.append('new', bytesOf('new'), 0);
  await engine.close();
  return { log: log.length, queue, index: index.length };
}

it('keeps every acknowledged write through a power cut that drops or tears the rest', async () => {
  for (const { files, acknowledged } of await cutsOfWorkload(true)) {
    const survivors = await survivorsIn(files);
    for (const kind of ['log', 'queue', 'index'] as const) {
      expect(survivors[kind]).toBeGreaterThanOrEqual(acknowledged[kind]);
    }
  }
});

it('with sync: false, loses only the latest writes to a power cut, and still opens', async () => {
  let lost = 0;
  for (const { files, acknowledged } of await cutsOfWorkload(false)) {
    lost += Math.max(0, acknowledged.log - (await survivorsIn(files)).log);
  }
  expect(lost).toBeGreaterThan(0);
});

it('with sync: false, has everything on disk once it is closed', async () => {
  const dir = newDir();
  const engine = await open(dir, { sync: false });
  await engine.logs.append('log', padded(0));
  await engine.close();
  expect(await survivorsIn(cutPower(dir, () => false))).toEqual({ log: 1, queue: 0, index: 0 });
});

it('has a runtime acknowledge a submit only after the disk, unless sync is false', async () => {
  const [safe, quick] = [await openRuntime({ dir: newDir() }), await openRuntime({ dir: newDir(), sync: false })];
  const echo = pipeline('echo', (flow, input) => flow.step('same', input, (value) => value));
  const letGo = holdSyncs();
  const submitted = safe.submit(echo, 1);
  await quick.submit(echo, 1);
  expect(await Promise.race([submitted, sleep(50, 'waiting')])).toBe('waiting');
  letGo();
  await submitted;
  await Promise.all([safe.close(), quick.close()]);
});

it('refuses sync: false on NATS, where it would do nothing', async () => {
  await expect(openRuntime({ nats: '127.0.0.1:1', sync: false })).rejects.toThrow(
    'sync: false is for the embedded engine',
  );
});

it('shares one sync among all the writes that wait, and needs none for leases, presence or broadcasts', async () => {
  const engine = await open(newDir());
  disk.syncs = 0;
  await Promise.all(
    numbers(100).flatMap((n) => [engine.logs.append(`log ${n}`, padded(n)), engine.queues.enqueue('q', padded(n))]),
  );
  const { leases } = await take(engine, 'q');
  await eventually(() => expect(leases).toHaveLength(100));
  for (const lease of leases) lease.ack();
  await engine.presence.announce('worker', bytesOf('worker'));
  engine.bus.broadcast('news', bytesOf('news'));
  expect(await textsIn(engine.queues.leased('q'))).toEqual([]);
  expect(disk.syncs).toBe(1);
});

it.each(['the same', 'another'])('tells nobody in %s engine of a write that is not on disk', async (which) => {
  const dir = newDir();
  const writer = await open(dir);
  const reader = which === 'another' ? await open(dir) : writer;
  await writer.logs.append('removed', bytesOf('old'));
  await writer.logs.append('untouched', bytesOf('old'));
  const { leases } = await take(reader, 'q');

  const letGo = holdSyncs();
  const told: string[] = [];
  const note = (calls: Record<string, Promise<unknown>>) =>
    Promise.all(Object.entries(calls).map(([name, call]) => call.finally(() => told.push(name))));
  const writes = note({
    append: writer.logs.append('log', bytesOf('new'), 0),
    enqueue: writer.queues.enqueue('q', bytesOf('new')),
    put: writer.indexes.put('runs', 'key', bytesOf('new')),
    remove: writer.logs.remove('removed'),
  });
  await writer.bus.flush();
  const reads = note({
    read: textsIn(reader.logs.read('log', 0)),
    conflict: reader.logs.append('log', bytesOf('again'), 0).catch((error: { code: string }) => error.code),
    scan: textsIn(reader.indexes.scan('runs')),
    gone: reader.logs.last('removed'),
  });
  expect(await textsIn(reader.logs.read('untouched', 0))).toEqual(['old']);
  // Long enough for the engine to look for messages twice.
  await sleep(120);
  expect([told, leases]).toEqual([[], []]);

  letGo();
  await writes;
  expect(await reads).toEqual([['new'], 'conflict', ['new'], undefined]);
  await eventually(() => expect(leases).toHaveLength(1));
});

it('syncs and delivers a message whose sender never did', async () => {
  const dir = newDir();
  const [sender, receiver] = [await open(dir), await open(dir)];
  const taker = await take(receiver, 'q');
  disk.nextError = new Error('EIO');
  await expect(sender.queues.enqueue('q', padded(0))).rejects.toMatchObject({ code: 'unavailable' });
  await eventually(() => expect(taker.leases).toHaveLength(1));
});

it('refuses every call once a sync has failed, though the next sync would succeed', async () => {
  const dir = newDir();
  const engine = await open(dir);
  const calls: ((engine: Engine) => Promise<unknown>)[] = [
    ({ logs }) => logs.append('log', bytesOf('lost'), 0),
    ({ logs }) => logs.append('log', bytesOf('lost'), 0),
    ({ logs }) => logs.last('log'),
    ({ queues }) => queues.enqueue('q', bytesOf('later')),
  ];
  disk.syncs = 0;
  disk.nextError = new Error('EIO: i/o error, fdatasync');
  for (const call of calls) {
    await expect(call(engine)).rejects.toMatchObject({
      code: 'unavailable',
      message: expect.stringMatching(/did not take the latest writes .*EIO.* restart the process/) as string,
    });
  }
  await engine.close();
  expect(disk.syncs).toBe(1);
  await (await open(dir)).logs.append('other', bytesOf('after a restart'), 0);
});
