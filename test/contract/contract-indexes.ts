import { randomBytes } from 'node:crypto';
import type { IndexEntry } from '@spillway/engine';
import { expect, it } from 'vitest';
import {
  all,
  AWKWARD_NAMES,
  bytesOf,
  digestOf,
  numbers,
  present,
  textOf,
  textsIn,
  writeMany,
  type Engines,
} from './contract-kit.ts';

async function pairsIn(entries: AsyncIterable<IndexEntry>): Promise<string[]> {
  return (await all(entries)).map(({ key, bytes }) => `${key}=${textOf(bytes)}`);
}

export function indexesContract(open: Engines): void {
  it('keeps the latest value of each key, newest first, for any engine', async () => {
    const [{ indexes }, reader] = [await open(), await open()];
    expect(await all(reader.indexes.scan('runs'))).toEqual([]);
    for (const [index, key] of ['a', 'b', 'c', 'a'].entries()) await indexes.put('runs', key, bytesOf(index));
    expect(await pairsIn(reader.indexes.scan('runs'))).toEqual(['a=3', 'c=2', 'b=1']);
  });

  it('counts the keys of each index, in any process', async () => {
    const [{ indexes }, reader] = [await open(), await open()];
    for (const key of ['a', 'b', 'c', 'a']) await indexes.put('causes', key, bytesOf(key));
    for (const key of ['b', 'b', 'never']) await indexes.remove('causes', key);
    expect([await reader.indexes.size('causes'), await reader.indexes.size('activity')]).toEqual([2, 0]);
  });

  it('keeps the indexes apart', async () => {
    const { indexes } = await open();
    const names = ['runs', 'letters', 'losses', 'aside'] as const;
    for (const name of names) await indexes.put(name, 'k', bytesOf(name));
    await indexes.remove('letters', 'k');
    expect(await Promise.all(names.map((name) => textsIn(indexes.scan(name))))).toEqual([
      ['runs'],
      [],
      ['losses'],
      ['aside'],
    ]);
  });

  it('raises the position with every put, even after the newest key is removed', async () => {
    const { indexes } = await open();
    let previous = -Infinity;
    for (const number of numbers(4)) {
      await indexes.put('runs', 'k', bytesOf('same'));
      const [entry] = await all(indexes.scan('runs'));
      expect(present(entry).position).toBeGreaterThan(previous);
      previous = present(entry).position;
      if (number % 2 === 1) await indexes.remove('runs', 'k');
    }
    await indexes.remove('runs', 'never written');
  });

  it('scans from below a position', async () => {
    const { indexes } = await open();
    for (const key of ['a', 'b', 'c']) await indexes.put('runs', key, bytesOf(''));
    const [, b, a] = await all(indexes.scan('runs'));
    expect(await pairsIn(indexes.scan('runs', present(b).position))).toEqual(['a=']);
    expect(await pairsIn(indexes.scan('runs', present(a).position))).toEqual([]);
    expect(await pairsIn(indexes.scan('runs', Number.MAX_SAFE_INTEGER))).toEqual(['c=', 'b=', 'a=']);
  });

  it('scans a large index across gaps, and has its first entry long before its last', async () => {
    const { indexes } = await open();
    await writeMany(5000, (index) => indexes.put('runs', `k${index}`, bytesOf(index)));
    await writeMany(6000, () => indexes.put('runs', 'busy', bytesOf('busy')));
    const timeToRead = async (count: number): Promise<number> => {
      const startedAt = performance.now();
      for await (const _ of indexes.scan('runs')) if (--count === 0) break;
      return performance.now() - startedAt;
    };
    expect(await textsIn(indexes.scan('runs'))).toEqual(['busy', ...numbers(5000).reverse().map(String)]);
    const first = Math.min(await timeToRead(1), await timeToRead(1), await timeToRead(1));
    expect(first).toBeLessThan((await timeToRead(Infinity)) / 2);
  });

  it('holds an entry of maxRecordBytes', async () => {
    const { indexes, maxRecordBytes } = await open();
    const value = randomBytes(maxRecordBytes);
    await indexes.put('letters', 'k', value);
    expect((await all(indexes.scan('letters'))).map(({ bytes }) => digestOf(bytes))).toEqual([digestOf(value)]);
  });

  it('takes any text as a key, and gives it back', async () => {
    const { indexes } = await open();
    for (const name of AWKWARD_NAMES) await indexes.put('runs', name, bytesOf(''));
    await indexes.remove('runs', '>');
    const keys = (await all(indexes.scan('runs'))).map((entry) => entry.key);
    expect(keys.reverse()).toEqual(AWKWARD_NAMES.filter((name) => name !== '>'));
  });
}
