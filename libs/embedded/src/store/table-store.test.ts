import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { EngineError } from '@spillway/engine';
import fc from 'fast-check';
import { afterEach, expect, it } from 'vitest';
import { TableStore } from './table-store.ts';

const fail = (fields: unknown, message: string) => expect.unreachable(message);
const logger = { debug: fail, info: fail, warn: fail, error: fail };
const dirs: string[] = [];

function newDir() {
  const dir = mkdtempSync(join(tmpdir(), 'spillway-store-'));
  dirs.push(dir);
  return dir;
}

afterEach(() => {
  for (const dir of dirs.splice(0)) rmSync(dir, { recursive: true });
});

const open = (dir: string) => TableStore.open(dir, { maxBytes: Infinity, sync: true, logger });
const add = (store: TableStore, text: string) => {
  store.now((tables) => {
    tables.put('a', tables.newKey(), Buffer.from(text));
  });
};
const texts = (store: TableStore) =>
  store.now((tables) => Array.from(tables.entries('a'), ({ value }) => Buffer.from(value).toString()));

it('reads like a sorted map, whichever of two handles writes and wherever checkpoints fall', async () => {
  const step = fc.record({
    action: fc.constantFrom('add', 'add', 'add', 'replace', 'remove', 'remove', 'checkpoint', 'reopen'),
    handle: fc.constantFrom(0 as const, 1 as const),
    bucket: fc.constantFrom('a', 'a\0', 'é'),
    pick: fc.nat(),
    value: fc.uint8Array({ maxLength: 20 }),
  });
  const property = fc.asyncProperty(fc.array(step, { maxLength: 60, size: 'max' }), async (steps) => {
    const dir = newDir();
    const stores: [TableStore, TableStore] = [await open(dir), await open(dir)];
    const model = new Map<number, { bucket: string; value: number[] }>();
    for (const { action, handle, bucket, pick, value } of steps) {
      const keys = () => [...model].filter(([, entry]) => entry.bucket === bucket).map(([key]) => key);
      const picked = keys()[pick % keys().length];
      if (action === 'reopen') {
        await stores[handle].close();
        stores[handle] = await open(dir);
      }
      await stores[handle].later((tables) => {
        if (action === 'checkpoint') tables.put('filler', 0, new Uint8Array(2 ** 21));
        if (action === 'add' || action === 'replace') {
          const key = action === 'replace' && picked ? picked : tables.newKey();
          tables.put(bucket, key, value);
          model.set(key, { bucket, value: [...value] });
        }
        if (action === 'remove' && picked) {
          tables.remove(bucket, picked);
          model.delete(picked);
        }
      });
      const from = picked ?? 1;
      const expected = keys().map((key) => ({ key, value: model.get(key)?.value }));
      for (const store of stores) {
        const read = (direction: 'up' | 'down') =>
          store.now((tables) =>
            Array.from(tables.entries(bucket, from, direction), ({ key, value }) => ({ key, value: [...value] })),
          );
        expect(read('up')).toEqual(expected.filter(({ key }) => key >= from));
        expect(read('down')).toEqual(expected.filter(({ key }) => key <= from).reverse());
      }
    }
    await Promise.all(stores.map((store) => store.close()));
  });
  await fc.assert(property, { numRuns: 25 });
});

it('never brings back an unsynced commit that came after a lost one', async () => {
  const dir = newDir();
  const store = await open(dir);
  for (const text of ['one', 'two', 'six']) add(store, text);
  await store.close();
  const log = readFileSync(join(dir, 'recent.wal'));
  writeFileSync(join(dir, 'recent.wal'), log.fill(0, log.indexOf('two'), log.indexOf('two') + 3));

  const [writer, reader] = [await open(dir), await open(dir)];
  add(writer, 'ten');
  expect(texts(reader)).toEqual(['one', 'ten']);
  await Promise.all([writer.close(), reader.close()]);
});

it('stores nothing of a transaction that fails', async () => {
  const store = await open(newDir());
  add(store, 'kept');
  const failing = store.later((tables) => {
    tables.put('a', tables.newKey(), Buffer.from('lost'));
    throw new Error('disk trouble');
  });
  await expect(failing).rejects.toMatchObject({ code: 'unavailable' });
  expect(texts(store)).toEqual(['kept']);
  await store.close();
});

it('fails only the operation that meets damage halfway, and stores nothing of it', async () => {
  const store = await open(newDir());
  const write = (text: string) =>
    store.later((tables) => {
      tables.put('a', tables.newKey(), Buffer.from(text));
      if (text === 'half') throw new EngineError('damaged', 'damaged');
    });
  const outcomes = await Promise.allSettled(['before', 'half', 'after'].map(write));
  expect(outcomes.map(({ status }) => status)).toEqual(['fulfilled', 'rejected', 'fulfilled']);
  expect(texts(store)).toEqual(['before', 'after']);
  await store.close();
});

it('takes a checkpoint of buckets whose names are too long for LMDB, and keeps them apart', async () => {
  const dir = newDir();
  const store = await open(dir);
  const names = ['k'.repeat(1968), 'k'.repeat(1969), `${'é'.repeat(3000)}a`, `${'é'.repeat(3000)}b`];
  await store.later((tables) => {
    for (const name of names) tables.put(name, tables.newKey(), Buffer.from('value'));
    tables.put('filler', 0, new Uint8Array(2 ** 21));
  });
  await store.close();

  const reopened = await open(dir);
  const keys = reopened.now((tables) => names.map((name) => Array.from(tables.entries(name), ({ key }) => key)));
  expect(keys).toEqual([[1], [2], [3], [4]]);
  await reopened.close();
});

it('has news of what another handle wrote, also across a checkpoint, and none while nobody writes', async () => {
  const dir = newDir();
  const [writer, reader] = [await open(dir), await open(dir)];
  const catchUp = () => {
    texts(reader);
    expect([reader.takeNews(), reader.takeNews()]).toEqual([true, false]);
  };
  catchUp();
  add(writer, 'one');
  expect(reader.takeNews()).toBe(true);
  catchUp();
  add(writer, 'x'.repeat(2 ** 21));
  add(writer, 'written over the place where the reader stopped'.repeat(10));
  expect(reader.takeNews()).toBe(true);
  catchUp();
  await Promise.all([writer.close(), reader.close()]);
});
