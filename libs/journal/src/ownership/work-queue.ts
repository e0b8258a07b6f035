import { damageError, decodeMessage, encodeMessage, type LogRecord } from '@spillway/engine';
import { callerPatienceMs, type Store } from '../store.ts';

/** How long a message stays away after an error. */
export const afterErrorMs = 5000;

/** Asks a worker to take a batch on. Its lease is the lease on the batch. Sending one twice does no harm. */
export interface WorkMessage {
  readonly batch: string;
  /** The journal's first record, which saves a fresh batch's owner from reading it. */
  readonly first?: LogRecord | undefined;
  /** The command that it was sent for. */
  readonly command?: string | undefined;
}

/** Throws as `decodeMessage` does for anything else. */
export function readWorkMessage(bytes: Uint8Array): WorkMessage {
  const message = decodeMessage(bytes, 'The message') as Partial<WorkMessage>;
  if (typeof message.batch !== 'string' || !/^[0-9a-z-]{1,80}$/.test(message.batch))
    throw damageError('The message', 'it names no batch');
  return message as WorkMessage;
}

export function queueOf(pipeline: string, version?: string): string {
  return version === undefined ? pipeline : `${pipeline}/${version}`;
}

export function enqueue(store: Store, queue: string, message: WorkMessage): Promise<void> {
  const bytes = encodeMessage(message);
  return store.persist(() => store.engine.queues.enqueue(queue, bytes), callerPatienceMs);
}

/** Where a worker hears that one of its batches has a command, or has been taken from it. */
export function nudgeSubject(worker: string): string {
  return `nudge/${worker}`;
}

export function nudge(store: Store, worker: string, batch: string): void {
  store.engine.bus.broadcast(nudgeSubject(worker), encodeMessage({ batch } satisfies WorkMessage));
}
