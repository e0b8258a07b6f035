import { decodeReplaceable, encodeMessage, isEngineError, isUnreadable, passOverDamage } from '@spillway/engine';
import type { Lease } from '@spillway/engine';
import { BatchHistory } from '../log/batch-history.ts';
import { readCommands } from '../commands/commands.ts';
import { callerPatienceMs, type Store } from '../store.ts';
import { afterErrorMs, readWorkMessage } from './work-queue.ts';

/** A message of the work queue that a worker could not read, or whose journal it could not. */
export interface SetAside {
  readonly id: string;
  readonly queue: string;
  readonly reason: string;
  readonly at: number;
  readonly bytes: Uint8Array;
}

/** Moves a message out of the queue, so that it is neither lost nor delivered for ever. If that fails, it comes again later. */
export function setAsideAndAck(store: Store, queue: string, lease: Lease, cause: unknown): void {
  setAside(store, queue, lease, (cause as Error).message).then(
    () => lease.ack(),
    (error: unknown) => {
      store.logger.error(
        { queue },
        `A batch could not be taken on, and will be tried again. ${(error as Error).message}`,
      );
      lease.release(afterErrorMs);
    },
  );
}

async function setAside(store: Store, queue: string, { id, bytes }: Lease, reason: string): Promise<void> {
  const { engine, clock, logger, blobs } = store;
  const { owner, name } = blobs.newAddress(`aside/${id}`);
  await blobs.write({ owner, name }, bytes, callerPatienceMs);
  const entry = encodeMessage({ id, queue, reason, at: clock.date(), name });
  await store.persist(() => engine.indexes.put('aside', id, entry), callerPatienceMs);
  logger.error({ queue, id }, `A message of the queue '${queue}' was set aside, until a worker can read it. ${reason}`);
}

/** Newest first. */
export async function* setAsideMessages(store: Store): AsyncGenerator<SetAside> {
  for await (const entry of store.engine.indexes.scan('aside')) {
    const stored = decodeReplaceable(entry.bytes, `The note of the set-aside message ${entry.key}`, store.logger);
    if (!stored) continue;
    const { name, ...rest } = stored as Omit<SetAside, 'bytes'> & { name: string };
    try {
      yield { ...rest, bytes: await store.blobs.bytesAt({ owner: `aside/${rest.id}`, name }) };
    } catch (error) {
      // It has been taken back: just now, or before a killed NATS server brought its entry back.
      if (!isEngineError(error, 'missing')) passOverDamage(store.logger, error, 'It is left out of the listing.');
    }
  }
}

/** Queues again those messages of `queues` that this worker can read, as after an upgrade. */
export async function takeBack(store: Store, queues: readonly string[]): Promise<void> {
  const { engine } = store;
  for await (const { id, queue, bytes } of setAsideMessages(store)) {
    if (!queues.includes(queue)) continue;
    try {
      const { batch } = readWorkMessage(bytes);
      await readCommands(store, await BatchHistory.read(store, batch), 0);
    } catch (error) {
      if (isUnreadable(error)) continue;
      throw error;
    }
    await engine.queues.enqueue(queue, bytes);
    await engine.indexes.remove('aside', id);
    await engine.blobs.remove(`aside/${id}`);
  }
}
