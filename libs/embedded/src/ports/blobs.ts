import { randomUUID } from 'node:crypto';
import { mkdir, readdir, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { syncDirectory } from '@spillway/base';
import { EngineError, type Blobs } from '@spillway/engine';
import pLimit from 'p-limit';
import { buckets } from '../store/buckets.ts';
import { closedError, codeOf, storageError } from '../errors.ts';
import { numberAt, packNumbers } from '../store/fields.ts';
import { fileNameOf, readBetween, readWhole, writeWhole } from '../files.ts';
import type { Members } from '../processes/members.ts';
import type { TableStore } from '../store/table-store.ts';

/** Keeps thousands of calls at once within the limit on open files. */
const maxActiveCalls = 16;

/** A file for each blob, in a directory for each owner. In LMDB, every blob read would stay in the process's memory map. */
export class FileBlobs implements Blobs {
  readonly #store: TableStore;
  readonly #members: Members;
  readonly #root: string;
  readonly #calls = new Set<Promise<unknown>>();
  readonly #inTurn = pLimit(maxActiveCalls);
  #state: 'open' | 'closed' = 'open';

  constructor(store: TableStore, members: Members, root: string) {
    this.#store = store;
    this.#members = members;
    this.#root = root;
  }

  /**
   * Always waits for the disk, because an append that refers to the blob may reach the disk at any time afterwards.
   * A file that already has the name is replaced, since it may be damaged.
   */
  put(owner: string, name: string, bytes: Uint8Array): Promise<void> {
    return this.#call(async () => {
      const directory = join(this.#root, fileNameOf(owner));
      const path = join(directory, fileNameOf(name));
      const [member, existing] = await Promise.all([this.#members.join(), stat(path).catch(() => undefined)]);
      if (!existing) {
        await this.#store.later((tables) => {
          this.#store.requireRoom(tables);
        });
      }
      await mkdir(directory, { recursive: true, mode: 0o700 });
      await writeWhole(path, join(this.#store.dir, `${String(member)}.${randomUUID()}.tmp`), bytes);
      const addedBytes = bytes.length - (existing?.size ?? 0);
      if (addedBytes > 0) await this.#charge(owner, addedBytes);
      await Promise.all([syncDirectory(directory), syncDirectory(this.#root)]);
    });
  }

  get(owner: string, name: string): Promise<Uint8Array> {
    return this.#read(owner, name, readWhole);
  }

  putPieces(owner: string, name: string, pieces: readonly Uint8Array[]): Promise<void> {
    return this.put(owner, name, Buffer.concat(pieces));
  }

  getPiece(owner: string, name: string, from: number, to: number): Promise<Uint8Array> {
    return this.#read(owner, name, (path) => readBetween(path, from, to));
  }

  remove(owner: string): Promise<void> {
    return this.#call(async () => {
      const directory = join(this.#root, fileNameOf(owner));
      if (await stat(directory).catch(() => undefined)) {
        // Otherwise a power cut could bring back a removed log without its blobs.
        await this.#store.sync();
        await rm(directory, { recursive: true, force: true, maxRetries: 3 });
        // Otherwise a power cut could bring back blobs that nothing refers to any more.
        await syncDirectory(this.#root);
        await this.removeAbandonedDrafts();
      }
      await this.#store.later((tables) => {
        const total = tables.remove(buckets.blobBytes(owner), 0);
        if (total) tables.charge(-numberAt(total, 0));
      });
    });
  }

  /** A blob is written in the store's own directory first, under a name that starts with the member that writes it. */
  async removeAbandonedDrafts(): Promise<void> {
    const drafts = (await readdir(this.#store.dir)).filter((name) => /^\d+\.[\da-f-]{36}\.tmp$/.test(name));
    if (drafts.length === 0) return;
    const living = await this.#members.living();
    for (const draft of drafts) {
      if (!living.includes(parseInt(draft))) await rm(join(this.#store.dir, draft), { force: true });
    }
  }

  async close(): Promise<void> {
    this.#state = 'closed';
    await Promise.allSettled(this.#calls);
  }

  #read(owner: string, name: string, read: (path: string) => Promise<Uint8Array>): Promise<Uint8Array> {
    return this.#call(async () => {
      try {
        return await read(join(this.#root, fileNameOf(owner), fileNameOf(name)));
      } catch (error) {
        if (codeOf(error) !== 'ENOENT') throw error;
        throw new EngineError('missing', `Blob ${name} of ${owner} is not in ${this.#store.dir}.`);
      }
    });
  }

  #charge(owner: string, bytes: number): Promise<void> {
    return this.#store.later((tables) => {
      const total = tables.get(buckets.blobBytes(owner), 0);
      tables.put(buckets.blobBytes(owner), 0, packNumbers((total ? numberAt(total, 0) : 0) + bytes));
      tables.charge(bytes);
    });
  }

  async #call<T>(work: () => Promise<T>): Promise<T> {
    if (this.#state === 'closed') throw closedError(this.#store.dir);
    const call = this.#inTurn(work);
    this.#calls.add(call);
    try {
      return await call;
    } catch (error) {
      throw storageError(this.#store.dir, error);
    } finally {
      this.#calls.delete(call);
    }
  }
}
