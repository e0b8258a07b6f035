import type { StreamInfo } from 'nats';
import { isRefusal, Refusal, type JetStream } from './jetstream.ts';
import { NO_BYTES } from './link.ts';
import type { Names, StreamKind } from './names.ts';
import { KINDS } from './streams.ts';

const LOOK_EVERY_MS = 5000;

/**
 * Notices that a stream has been deleted, emptied or put back from a backup, which can happen with no loss of the connection.
 * It then has the link start afresh, as after a reconnection. Returns a function that stops it.
 */
export function watchStore(jetStream: JetStream, names: Names, leaseMs: number): () => void {
  const { link } = jetStream;
  const subject = `${names.prefix('presence')}look`;
  const known = new Map<StreamKind, StreamInfo>();
  let looking: Promise<unknown> = Promise.resolve();
  let isDue = false;
  let wasLost = false;

  async function lossIn(kind: StreamKind): Promise<string[]> {
    const { name } = names.stream(kind);
    const before = known.get(kind);
    try {
      const now = await jetStream.call<StreamInfo>(`STREAM.INFO.${name}`);
      // Without a leader, a replica that is behind may answer.
      if (now.cluster?.name && !now.cluster.leader) return [];
      known.set(kind, now);
      // This process may have just made it, in place of one that the others still count on.
      if (!before && kind === 'logs' && now.state.last_seq === 0) link.publish(subject, NO_BYTES);
      return before && hasLost(kind, before, now) ? [name] : [];
    } catch (error) {
      return isRefusal(error, Refusal.streamNotFound) ? [name] : [];
    }
  }

  async function look(): Promise<void> {
    isDue = false;
    const streams = (await Promise.all(KINDS.map(lossIn))).flat();
    // Said once, or a stream that cannot be made would have the processes ask each other to look without a pause.
    if (streams.length > 0 && !wasLost) {
      link.logger.warn({ streams }, 'Streams on NATS are missing, empty or older than they were; setting up again');
      link.publish(subject, NO_BYTES);
    }
    wasLost = streams.length > 0;
    if (wasLost) link.startAfresh();
  }

  function lookSoon(): void {
    if (!isDue) looking = looking.then(look);
    isDue = true;
  }

  link.subscribe(subject, lookSoon);
  lookSoon();
  const timer = setInterval(lookSoon, Math.min(leaseMs, LOOK_EVERY_MS)).unref();
  return () => clearInterval(timer);
}

function hasLost(kind: StreamKind, before: StreamInfo, now: StreamInfo): boolean {
  // The logs always keep the names of the pipelines, so only a purge of the whole stream leaves nothing of what was there.
  const isPurged = kind === 'logs' && before.state.messages > 0 && now.state.first_seq > before.state.last_seq;
  return isPurged || now.created !== before.created || now.state.last_seq < before.state.last_seq;
}
