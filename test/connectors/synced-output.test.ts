import type * as fs from 'node:fs/promises';
import { basename, dirname } from 'node:path';
import type { Context } from 'spillway';
import { writeRows } from 'spillway/connectors';
import { beforeEach, expect, it, vi } from 'vitest';
import { filesystem } from '../../libs/sql/src/connectors/filesystem.ts';
import { allRows, newPath } from './folder.ts';

/** The real syncs and renames, in order. With `refusal`, the output's folder cannot be synced. */
const disk = vi.hoisted(() => ({ steps: [] as string[], refusal: '' }));

vi.mock('node:fs/promises', async (original) => {
  const real = await original<typeof fs>();
  const nameOf = (path: string) => basename(path).replace(/^spillway-files-.*/, 'folder');
  return {
    ...real,
    async rename(from: string, to: string) {
      await real.rename(from, to);
      disk.steps.push(`rename to ${nameOf(to)}`);
    },
    async open(path: string, flags: string) {
      const handle = await real.open(path, flags);
      const sync = handle.sync.bind(handle);
      handle.sync = handle.datasync = async () => {
        if (disk.refusal && nameOf(path) === 'folder') throw Object.assign(new Error('no'), { code: disk.refusal });
        await sync();
        disk.steps.push(`sync ${nameOf(path)}`);
      };
      return handle;
    },
  };
});

beforeEach(() => void Object.assign(disk, { steps: [], refusal: '' }));

it('has a file and its name on disk before it says that it is written', async () => {
  await writeRows(newPath('out.jsonl'), [1]);

  expect(disk.steps).toEqual(['sync output', 'rename to out.jsonl', 'sync folder']);
});

it('writes on a file system that cannot sync a folder, but reports a disk that fails', async () => {
  const path = newPath('out.jsonl');
  disk.refusal = 'EINVAL';
  await writeRows(path, [1]);
  expect(await allRows(path)).toEqual([1]);

  disk.refusal = 'EIO';
  await expect(writeRows(path, [2])).rejects.toThrow();
});

it('has the first record of an INSERT on disk, with its name, before it replaces the file', async () => {
  const definition = { name: 'f', columns: { id: 'INT' }, primaryKey: undefined, options: { path: 'f.jsonl' } };
  const table = filesystem.openTable({ ...definition, directory: dirname(newPath('f.jsonl')) });

  await table.insert?.([{ id: 1 }], { idempotencyKey: 'k', signal: new AbortController().signal } as Context);

  expect(disk.steps).toEqual([
    ...['sync newer', 'sync .f.jsonl.inserts', 'sync folder'],
    ...['sync output', 'rename to f.jsonl', 'sync folder'],
  ]);
});
