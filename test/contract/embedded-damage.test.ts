import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { UsageError } from '@spillway/base';
import type { Engine } from '@spillway/engine';
import { describe, expect, it } from 'vitest';
import { bytesOf, numbers, quiet, take, textOf, textsIn } from './contract-kit.ts';
import { filesOf, flipped, newDir, open, pathIn, takeCheckpoint, type Files } from './embedded-kit.ts';

async function refusal(dir: string): Promise<string> {
  const error: unknown = await open(dir).catch((error: unknown) => error);
  expect(error).toBeInstanceOf(UsageError);
  return (error as UsageError).message.replaceAll(pathIn(dir, '.'), 'HOME');
}

describe('the log', () => {
  /** The files as a kill leaves them, just after the third record was acknowledged. */
  async function threeRecords() {
    const dir = newDir();
    const { logs } = await open(dir);
    for (const text of ['one', 'two', 'six']) await logs.append('log', bytesOf(text));
    const files = filesOf(dir);
    return { files, log: files['recent.wal'], end: files['recent.wal'].indexOf('six') + 3 };
  }

  it('is refused, and left as it is, if a bit has changed in any byte that was acknowledged', async () => {
    const { files, log, end } = await threeRecords();
    const dir = newDir(files);
    for (const at of numbers(end)) {
      writeFileSync(pathIn(dir, 'recent.wal'), flipped(log, at));
      expect(await refusal(dir)).toMatch(/HOME.recent\.wal (is damaged|has a damaged header)/);
      expect(filesOf(dir)['recent.wal'].equals(flipped(log, at))).toBe(true);
    }
  });

  it('is refused with its path, the place and the ways forward', async () => {
    const { files, log } = await threeRecords();
    expect(await refusal(newDir({ ...files, 'recent.wal': flipped(log, log.indexOf('two')) }))).toBe(
      'Cannot open the store in HOME: HOME/recent.wal is damaged: it can be read up to byte 111, and was written up to ' +
        'byte 269. Stop every process that uses the store, and restore its directory from a backup. Or, to go on without ' +
        'the writes that cannot be read, create an empty file HOME/accept-loss and start again.',
    );
  });

  it.each([
    [0, 'has a damaged header, or has lost it'],
    [32, 'has been cut short'],
    [190, 'has been cut short'],
    [268, 'has been cut short'],
  ])('is refused if only %i bytes of it are left', async (length, fault) => {
    const { files, log } = await threeRecords();
    expect(await refusal(newDir({ ...files, 'recent.wal': log.subarray(0, length) }))).toContain(`recent.wal ${fault}`);
  });

  it('is refused if it has been deleted, or if data.mdb has', async () => {
    const { files, log } = await threeRecords();
    expect(await refusal(newDir({ 'data.mdb': files['data.mdb'] }))).toContain('recent.wal is missing');
    expect(await refusal(newDir({ 'recent.wal': log }))).toContain('data.mdb was missing or empty');
  });

  it('is refused beside an older data.mdb', async () => {
    const { files } = await threeRecords();
    const dir = newDir(files);
    const engine = await open(dir);
    await takeCheckpoint(engine);
    await engine.logs.append('log', bytesOf('ten'));
    expect(await refusal(newDir({ ...filesOf(dir), 'data.mdb': files['data.mdb'] }))).toContain(
      'is newer than data.mdb',
    );
  });

  it('is kept if damage takes data.mdb back to before the log was made', async () => {
    const { files } = await threeRecords();
    const data = Buffer.from(files['data.mdb']);
    // LMDB's first two pages each describe one transaction, and it takes the one with the higher number.
    const [first, second] = [152, data.readUInt32LE(48) + 152];
    data.writeUInt32LE(0, data.readUInt32LE(first) > data.readUInt32LE(second) ? first : second);
    const { logs } = await open(newDir({ ...files, 'data.mdb': data }));
    expect(await textsIn(logs.read('log', 0))).toEqual(['one', 'two', 'six']);
  });

  it('goes on from the damage once the user accepts the loss, keeps a copy, and asks again next time', async () => {
    const { files, log } = await threeRecords();
    const damaged = flipped(log, log.indexOf('six'));
    const dir = newDir({ ...files, 'recent.wal': damaged });
    writeFileSync(pathIn(dir, 'accept-loss'), '');
    const warnings: string[] = [];
    const engine = await open(dir, { logger: { ...quiet, warn: (_, message) => warnings.push(message) } });
    await engine.logs.append('log', bytesOf('ten'));
    expect(await textsIn(engine.logs.read('log', 0))).toEqual(['one', 'two', 'ten']);
    await engine.close();

    expect(warnings).toEqual([expect.stringContaining('goes on without the writes that its log has lost')]);
    const copies = readdirSync(pathIn(dir, '.')).filter((name) => name.startsWith('recent.wal.damaged-'));
    expect(copies.map((name) => readFileSync(pathIn(dir, name)).equals(damaged))).toEqual([true]);
    writeFileSync(pathIn(dir, 'recent.wal'), '');
    expect(await refusal(dir)).toContain('accept-loss');
  });

  it('goes on without a deleted log once the user accepts the loss', async () => {
    const dir = newDir({ 'data.mdb': (await threeRecords()).files['data.mdb'] });
    writeFileSync(pathIn(dir, 'accept-loss'), '');
    await (await open(dir)).logs.append('log', bytesOf('ten'), 0);
    expect(existsSync(pathIn(dir, 'accept-loss'))).toBe(false);
  });
});

describe('data.mdb', () => {
  /** Enough logs for a tree of two levels, a queue and an index, all moved out of the log. */
  async function filled(): Promise<Required<Files>> {
    const dir = newDir();
    const engine = await open(dir);
    await Promise.all([
      ...numbers(200).map((n) => engine.logs.append(`log-${100 + n}`, bytesOf(`record ${n}`))),
      engine.queues.enqueue('queue', bytesOf('message')),
      engine.indexes.put('runs', 'some-key', bytesOf('entry')),
    ]);
    await takeCheckpoint(engine);
    await engine.close();
    const files = filesOf(dir);
    return { ...files, 'recent.wal': files['recent.wal'].subarray(0, 32) };
  }

  const placesOf = (data: Buffer, text: string) =>
    [...data.toString('latin1').matchAll(new RegExp(text, 'g'))].map(({ index }) => index);
  const named = {
    code: 'damaged',
    message: expect.stringMatching(/data\.mdb is damaged at or next to entry/) as string,
  };

  it.each<[string, string, number, (engine: Engine) => Promise<unknown>]>([
    ["a log's name", 'llog-150', 6, ({ logs }) => logs.last('log-150')],
    ["a log's head", 'llog-150\0{8}', 22, ({ logs }) => logs.last('log-150')],
    ["a record's sequence", 'llog-150[^\0]', 9, ({ logs }) => textsIn(logs.read('log-150', 0))],
    ["a queue's depth", 'qqueue\0{8}', 20, ({ queues }) => queues.depth('queue')],
    ["an index's size", 'iruns\0{8}', 19, ({ indexes }) => indexes.size('runs')],
    ["an index entry's key", '\0some-key', 3, ({ indexes }) => textsIn(indexes.scan('runs'))],
  ])('names a changed bit in %s', async (_, text, offset, read) => {
    const files = await filled();
    const data = placesOf(files['data.mdb'], text).reduce((data, at) => flipped(data, at + offset), files['data.mdb']);
    await expect(read(await open(newDir({ ...files, 'data.mdb': data })))).rejects.toMatchObject(named);
  });

  it('never takes a log for empty because of a changed key, in a leaf or in a branch', async () => {
    const files = await filled();
    const places = placesOf(files['data.mdb'], 'llog-');
    const pageBytes = files['data.mdb'].readUInt32LE(48);
    const isInBranch = (at: number) => files['data.mdb'][at - (at % pageBytes) + 18] === 1;
    const chosen = places.filter((at, index) => isInBranch(at) || index % 100 === 0);
    expect(chosen.filter(isInBranch).length).toBeGreaterThan(0);
    const seen = new Set<string>();
    for (const [at, bit] of chosen.flatMap(
      (at) =>
        [
          [at, 0],
          [at, 2],
        ] as const,
    )) {
      const engine = await open(newDir({ ...files, 'data.mdb': flipped(files['data.mdb'], at + 6, bit) }));
      const answers = await Promise.all(
        numbers(200).map((n) =>
          textsIn(engine.logs.read(`log-${100 + n}`, 0)).then(
            (texts) => (texts.join() === `record ${n}` ? 'right' : 'wrong'),
            (error: { code: string }) => error.code,
          ),
        ),
      );
      for (const answer of answers) seen.add(answer);
      await engine.close();
    }
    expect([...seen].sort()).toEqual(['damaged', 'right']);
  });

  it.each([
    ['number', 0],
    ['kind', 18],
    ['count of entries', 20],
    ['first pointer', 24],
  ])("refuses a changed bit in a page's %s, and opens once if the user accepts the loss", async (_, offset) => {
    const files = await filled();
    const at = files['data.mdb'].indexOf('record 100');
    const page = at - (at % files['data.mdb'].readUInt32LE(48));
    const dir = newDir({ ...files, 'data.mdb': flipped(files['data.mdb'], page + offset, 3) });
    expect(await refusal(dir)).toContain(`HOME/data.mdb is damaged in the page at byte ${page}`);
    writeFileSync(pathIn(dir, 'accept-loss'), '');
    expect(await textsIn((await open(dir)).logs.read('log-100', 0))).toEqual(['record 0']);
    expect(await refusal(dir)).toContain('is damaged in the page');
  });

  it('logs once that a queue is damaged, however often it looks', async () => {
    const files = await filled();
    const data = placesOf(files['data.mdb'], 'qqueue').reduce((data, at) => flipped(data, at + 13), files['data.mdb']);
    const errors: unknown[] = [];
    const engine = await open(newDir({ ...files, 'data.mdb': data }), {
      logger: { ...quiet, error: (fields) => errors.push(fields) },
    });
    const { consumption } = await take(engine, 'queue');
    for (let look = 0; look < 3; look++) {
      consumption.resume();
      await new Promise(setImmediate);
    }
    expect(errors).toMatchObject([{ queue: 'queue', err: named }]);
  });
});

it('replaces a blob whose file has the right size and the wrong content', async () => {
  const dir = newDir();
  const { blobs } = await open(dir);
  await blobs.put('owner', 'name', bytesOf('right'));
  for (const name of readdirSync(pathIn(dir, 'blobs'), { recursive: true, encoding: 'utf8' })) {
    const path = pathIn(dir, join('blobs', name));
    if (statSync(path).isFile()) writeFileSync(path, 'wrong');
  }
  expect(textOf(await blobs.get('owner', 'name'))).toBe('wrong');
  await blobs.put('owner', 'name', bytesOf('right'));
  expect(textOf(await blobs.get('owner', 'name'))).toBe('right');
});
