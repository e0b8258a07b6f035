import type { StreamInfo, StreamState } from 'nats';
import { SETUP_ANSWER_MS, type JetStream } from '../jetstream/jetstream.ts';

const BYTES_PER_SEQUENCE = 12;

/** Logs what the server has cut from a stream's files as damaged, which it does without a word. Never rejects. */
export async function reportLost(jetStream: JetStream, { config, state }: StreamInfo): Promise<void> {
  // The server tells this only along with every deleted sequence, and the answer must fit in one message.
  if (state.num_deleted * BYTES_PER_SEQUENCE > jetStream.maxBytes) return;
  const details = await jetStream
    .call<StreamInfo>(`STREAM.INFO.${config.name}`, { deleted_details: true }, SETUP_ANSWER_MS)
    .catch(() => undefined);
  const bytes = (details?.state as Partial<StreamState> | undefined)?.lost?.bytes;
  if (!bytes) return;
  const message = "NATS has dropped a damaged or half-written part of a stream. Check the server's disk.";
  jetStream.link.logger.error({ stream: config.name, bytes }, message);
}

/** The server skips a message that fails its checksum. That shows only if nothing was put or removed during the scan. */
export async function reportUnread(
  jetStream: JetStream,
  stream: string,
  before: StreamState,
  unread: number,
): Promise<void> {
  const after = await jetStream.call<StreamInfo>(`STREAM.INFO.${stream}`).catch(() => undefined);
  if (after?.state.last_seq !== before.last_seq || after.state.messages !== before.messages) return;
  const message =
    "NATS cannot read some entries of an index, so they are left out of listings. Check the server's disk.";
  jetStream.link.logger.error({ stream, entries: unread }, message);
}
