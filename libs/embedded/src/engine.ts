import { statfs } from 'node:fs/promises';
import { join } from 'node:path';
import type { Logger } from '@spillway/base';
import { isEngineError, type Engine } from '@spillway/engine';
import { FileBlobs } from './ports/blobs.ts';
import { EmbeddedBus } from './ports/bus.ts';
import { blobsDirectory, openStore } from './directory.ts';
import { messageOf } from './errors.ts';
import { EmbeddedIndexes } from './ports/indexes.ts';
import { EmbeddedLogs } from './ports/logs.ts';
import { Members } from './processes/members.ts';
import { EmbeddedPresence } from './ports/presence.ts';
import { EmbeddedQueues } from './ports/queues.ts';
import type { FileUpgrade } from './store/file-upgrade.ts';
import { maxRecordBytes, type TableStore } from './store/table-store.ts';

export interface EmbeddedOptions {
  /** Made if it is missing. It must be on a local file system. */
  readonly dir: string;
  /** Each namespace is a store of its own, in a subdirectory. */
  readonly namespace?: string | undefined;
  /** A cap on the bytes of records and blobs. Without it, the free space of the disk is the cap. */
  readonly maxBytes?: number | undefined;
  /** How long a forgotten lease takes to expire. */
  readonly leaseMs?: number | undefined;
  /** Default true: a call resolves only once what it wrote or read is on disk. */
  readonly sync?: boolean | undefined;
  /** Without it, a store of an older format is refused. */
  readonly upgrade?: FileUpgrade | undefined;
  readonly logger: Logger;
}

const pollEveryMs = 50;

/**
 * Opens the engine that keeps everything in a directory, which several processes may share. It keeps the process alive only
 * for writes, requests and delayed messages, not to wait for other processes. Rejects with `UsageError` if `dir` is unusable.
 */
export async function openEmbeddedEngine(options: EmbeddedOptions): Promise<Engine> {
  const { dir, namespace = 'default', maxBytes = Infinity, leaseMs = 20_000, sync = true, logger, upgrade } = options;
  const store = await openStore(dir, namespace, { maxBytes, sync, logger, upgrade });
  const bus = new EmbeddedBus(store, logger);
  const members = new Members(store);
  const queues = new EmbeddedQueues({ store, logger, leaseMs }, members);
  const blobs = new FileBlobs(store, members, join(store.dir, blobsDirectory));

  let lastWarning: string | undefined;
  const warn =
    (message: string) =>
    (error: unknown): void => {
      // A store that cannot be used fails every poll in the same way.
      if (isEngineError(error, 'closed') || lastWarning === message + messageOf(error)) return;
      lastWarning = message + messageOf(error);
      logger.warn({ dir: store.dir, err: error }, message);
    };
  await blobs.removeAbandonedDrafts().catch(warn('The unfinished blobs of killed processes could not be removed.'));
  const poll = async (): Promise<void> => {
    // An idle process stays clear of the lock, so it holds nobody up if it is frozen.
    if (!store.takeNews() && !members.hasLostTouch) return;
    bus.poll();
    await queues.poll();
  };
  const poller = setInterval(() => {
    poll().catch(warn('The store could not be checked for work from other processes.'));
  }, pollEveryMs).unref();

  const close = async (): Promise<void> => {
    clearInterval(poller);
    bus.close();
    queues.close();
    await blobs.close();
    await members.leave().catch(warn('Leases could not be handed back. The next process will take them over.'));
    await store.close();
  };
  let closing: Promise<void> | undefined;

  return {
    bus,
    queues,
    logs: new EmbeddedLogs(store),
    blobs,
    indexes: new EmbeddedIndexes(store),
    presence: new EmbeddedPresence(store, members),
    clock: { date: () => Date.now(), check: () => Promise.resolve() },
    maxRecordBytes,
    clustered: false,
    fullness: (only) => fullness(store, maxBytes, only),
    onReconnect: () => ({ stop: () => undefined }),
    close: () => (closing ??= close()),
  };
}

async function fullness(store: TableStore, maxBytes: number, only?: 'maxBytes'): Promise<number> {
  const usedBytes = await store.later((tables) => tables.usedBytes);
  const disk = only ? undefined : await statfs(store.dir).catch(() => undefined);
  const capacity = Math.min(maxBytes, disk ? usedBytes + disk.bavail * disk.bsize : Infinity);
  return usedBytes >= capacity ? 1 : usedBytes / capacity;
}
