import { isRefusal, Refusal, type JetStream } from './jetstream.ts';
import { readByGets } from './read-range.ts';
import { isOlder, Version } from '../connection/versions.ts';

/** Removes the messages of the subjects that match `filter`: all, or those up to a sequence. */
export async function removeMessages(
  jetStream: JetStream,
  stream: string,
  filter: string,
  upTo?: number,
): Promise<void> {
  if (!isOlder(jetStream.version, Version.purges)) {
    await jetStream.call(`STREAM.PURGE.${stream}`, { filter, seq: upTo && upTo + 1 });
    return;
  }
  const to = upTo ?? (await jetStream.get(stream, { last_by_subj: filter }))?.sequence ?? 0;
  for await (const { sequence } of readByGets(jetStream, { stream, filter, from: 1, to })) {
    await jetStream.call(`STREAM.MSG.DELETE.${stream}`, { seq: sequence, no_erase: true }).catch((error: unknown) => {
      // Another process has got there first.
      if (!isRefusal(error, Refusal.sequenceNotFound, Refusal.deleteFailed)) throw error;
    });
  }
}
