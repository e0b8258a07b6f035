import { randomBytes } from 'node:crypto';
import { isEngineError, type Engine } from '@spillway/engine';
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

/** Has the engines append with the same expected sequence, round after round. Exactly one must win each time. */
export async function raceWriters(engines: readonly Engine[], log: string, rounds: number): Promise<void> {
  const winners: number[] = [];
  for (const round of numbers(rounds)) {
    const attempts = engines.map((engine) =>
      engine.logs.append(log, bytesOf(round), winners.at(-1) ?? 0).catch((error: unknown) => {
        if (!isEngineError(error, 'conflict')) throw error;
      }),
    );
    const won = (await Promise.all(attempts)).filter((sequence) => sequence !== undefined);
    expect(won).toHaveLength(1);
    winners.push(present(won[0]));
  }
  expect((await all(present(engines[0]).logs.read(log, 0))).map((record) => record.sequence)).toEqual(winners);
}

export function logsContract(open: Engines): void {
  it('has nothing in a log that was never written', async () => {
    const { logs } = await open();
    expect(await logs.last('l')).toBeUndefined();
    expect(await all(logs.read('l', 0))).toEqual([]);
    await logs.remove('l');
  });

  it('gives positive, rising sequences, and reads the records after a given one', async () => {
    const { logs } = await open();
    const sequences: number[] = [];
    for (const text of ['a', '', 'c']) {
      const sequence = await logs.append('l', bytesOf(text));
      expect(sequence).toBeGreaterThan(sequences.at(-1) ?? 0);
      sequences.push(sequence);
      await logs.append('other', bytesOf('noise'));
    }
    expect((await all(logs.read('l', 0))).map((record) => record.sequence)).toEqual(sequences);
    expect(await textsIn(logs.read('l', 0))).toEqual(['a', '', 'c']);
    expect(await textsIn(logs.read('l', present(sequences[0])))).toEqual(['', 'c']);
    expect(await textsIn(logs.read('l', present(sequences[2])))).toEqual([]);
    const last = await logs.last('l');
    expect([last?.sequence, textOf(present(last).bytes)]).toEqual([sequences[2], 'c']);
  });

  it('appends only at the expected sequence, 0 for an empty log, and stores nothing on a conflict', async () => {
    const { logs } = await open();
    const conflict = { name: 'EngineError', code: 'conflict' };
    await expect(logs.append('l', bytesOf('no'), 7)).rejects.toMatchObject(conflict);
    const first = await logs.append('l', bytesOf('a'), 0);
    await logs.append('other', bytesOf('noise'), 0);
    await expect(logs.append('l', bytesOf('no'), 0)).rejects.toMatchObject(conflict);
    const second = await logs.append('l', bytesOf('b'), first);
    await expect(logs.append('l', bytesOf('no'), first)).rejects.toMatchObject(conflict);
    await expect(logs.append('l', bytesOf('no'), second + 1)).rejects.toMatchObject(conflict);
    expect(await textsIn(logs.read('l', 0))).toEqual(['a', 'b']);
  });

  it('lets exactly one of several racing writers win', async () => {
    const [one, two] = [await open(), await open()];
    await raceWriters([one, two, one], 'l', 50);
  });

  it('shows every resolved append to another engine at once', async () => {
    const [writer, reader] = [await open(), await open()];
    let previous = 0;
    for (const number of numbers(30)) {
      const sequence = await writer.logs.append('l', bytesOf(number), previous);
      expect((await reader.logs.last('l'))?.sequence).toBe(sequence);
      expect(await textsIn(reader.logs.read('l', previous))).toEqual([String(number)]);
      previous = sequence;
    }
  });

  it('reads 10,000 records in order, and can stop early', async () => {
    const { logs } = await open();
    await writeMany(11_000, (index) => logs.append(index % 11 === 10 ? 'other' : 'l', bytesOf(index)));
    const expected = numbers(11_000).filter((index) => index % 11 !== 10);
    expect(await textsIn(logs.read('l', 0))).toEqual(expected.map(String));
    for await (const record of logs.read('l', 0)) if (textOf(record.bytes) === '100') break;
  });

  it('removes one log, which can then start again at 0', async () => {
    const { logs } = await open();
    const old = await logs.append('l', bytesOf('old'));
    await logs.append('l.2', bytesOf('kept'));
    await logs.remove('l');
    expect(await logs.last('l')).toBeUndefined();
    await expect(logs.append('l', bytesOf('stale'), old)).rejects.toMatchObject({ code: 'conflict' });
    await logs.append('l', bytesOf('new'), 0);
    expect([await textsIn(logs.read('l', 0)), await textsIn(logs.read('l.2', 0))]).toEqual([['new'], ['kept']]);
  });

  it('removes a log up to a record, and keeps what came later', async () => {
    const { logs } = await open();
    const old = await logs.append('l', bytesOf('old'));
    const later = await logs.append('l', bytesOf('later'));
    await logs.remove('l', old);
    await logs.remove('l', old);
    expect(await textsIn(logs.read('l', 0))).toEqual(['later']);
    await logs.remove('l', await logs.append('l', bytesOf('last'), later));
    await logs.append('l', bytesOf('new'), 0);
    expect(await textsIn(logs.read('l', 0))).toEqual(['new']);
  });

  it('holds a record of maxRecordBytes, under the longest name', async () => {
    const { logs, maxRecordBytes } = await open();
    const [name, record] = ['🌊'.repeat(128), randomBytes(maxRecordBytes)];
    await logs.append(name, record, 0);
    expect((await all(logs.read(name, 0))).map(({ bytes }) => digestOf(bytes))).toEqual([digestOf(record)]);
  });

  it("returns bytes that are the caller's to keep", async () => {
    const { logs } = await open();
    await logs.append('l', bytesOf('first'));
    const kept = present(await logs.last('l')).bytes;
    await logs.remove('l');
    await writeMany(100, () => logs.append('l', bytesOf('later')));
    await all(logs.read('l', 0));
    expect(textOf(kept)).toBe('first');
  });

  it('takes any text as the name of a log', async () => {
    const { logs } = await open();
    for (const name of AWKWARD_NAMES) await logs.append(name, bytesOf(name), 0);
    for (const name of AWKWARD_NAMES) {
      expect(await textsIn(logs.read(name, 0))).toEqual([name]);
      await logs.remove(name);
    }
  });
}
