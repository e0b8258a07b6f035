import { randomBytes } from 'node:crypto';
import { expect, it } from 'vitest';
import { AWKWARD_NAMES, bytesOf, digestOf, textOf, type Engines } from './contract-kit.ts';

const missing = { name: 'EngineError', code: 'missing' };

export function blobsContract(open: Engines): void {
  it('stores a value of any size for another engine to read', async () => {
    const [writer, reader] = [await open(), await open()];
    const limit = writer.maxRecordBytes;
    for (const size of [0, 1, limit - 1, limit, limit + 1, 2 * limit, 50 * 1024 * 1024]) {
      const value = randomBytes(size);
      await writer.blobs.put('o', `n${size}`, value);
      expect(digestOf(await reader.blobs.get('o', `n${size}`))).toBe(digestOf(value));
    }
  });

  it('lets a put be repeated, also at the same time', async () => {
    const { blobs, maxRecordBytes } = await open();
    const value = randomBytes(maxRecordBytes + 100);
    await Promise.all([blobs.put('o', 'n', value), blobs.put('o', 'n', value)]);
    await blobs.put('o', 'n', value);
    expect(digestOf(await blobs.get('o', 'n'))).toBe(digestOf(value));
  });

  it('gives the whole of a blob that is being written, or rejects with missing', async () => {
    const [writer, reader] = [await open(), await open()];
    await expect(reader.blobs.get('o', 'n')).rejects.toMatchObject(missing);
    const value = randomBytes(8 * 1024 * 1024);
    const putting = writer.blobs.put('o', 'n', value);
    for (let attempt = 0; attempt < 5; attempt++) {
      const outcome = await reader.blobs.get('o', 'n').then(digestOf, (error: { code: string }) => error.code);
      expect(['missing', digestOf(value)]).toContain(outcome);
    }
    await putting;
  });

  it("removes all of one owner's blobs and no others", async () => {
    const { blobs, maxRecordBytes } = await open();
    await blobs.put('o', 'small', bytesOf('x'));
    await blobs.put('o', 'large', randomBytes(maxRecordBytes + 1));
    await blobs.put('o2', 'small', bytesOf('kept'));
    await blobs.remove('o');
    await blobs.remove('nobody');
    await expect(blobs.get('o', 'small')).rejects.toMatchObject(missing);
    await expect(blobs.get('o', 'large')).rejects.toMatchObject(missing);
    expect(textOf(await blobs.get('o2', 'small'))).toBe('kept');
  });

  it('reads one piece of a blob, until its owner is removed', async () => {
    const [writer, reader] = [await open(), await open()];
    const large = randomBytes(writer.maxRecordBytes + 1);
    await writer.blobs.putPieces('o', 'n', [bytesOf('one'), large, bytesOf('three')]);
    const end = 3 + large.length;
    expect(textOf(await reader.blobs.getPiece('o', 'n', 0, 3))).toBe('one');
    expect(digestOf(await reader.blobs.getPiece('o', 'n', 3, end))).toBe(digestOf(large));
    expect(textOf(await reader.blobs.getPiece('o', 'n', end, end + 5))).toBe('three');
    await writer.blobs.remove('o');
    await expect(reader.blobs.getPiece('o', 'n', 0, 3)).rejects.toMatchObject(missing);
  });

  it('takes any text as an owner or a name', async () => {
    const { blobs } = await open();
    await blobs.put('p.q', 'r', bytesOf('one'));
    await blobs.put('p', 'q.r', bytesOf('two'));
    expect(textOf(await blobs.get('p.q', 'r'))).toBe('one');
    for (const name of AWKWARD_NAMES) await blobs.put(name, name, bytesOf(name));
    for (const name of AWKWARD_NAMES) {
      expect(textOf(await blobs.get(name, name))).toBe(name);
      await blobs.remove(name);
    }
  });
}
