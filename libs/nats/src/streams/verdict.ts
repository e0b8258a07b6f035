import { UsageError } from '@spillway/base';
import { isEngineError } from '@spillway/engine';
import { isRefusal, Refusal, refusalIn, type JetStream } from '../jetstream/jetstream.ts';
import { Denial } from '../connection/link.ts';
import type { Settings } from '../settings.ts';
import { withoutJetStream } from './survey.ts';
import { isOlder, Version } from '../connection/versions.ts';

/** Long enough for a cluster to elect its leaders. */
const PATIENCE_MS = 15_000;

/** What to tell the user of a failure to set up the streams, or nothing if it is worth another try. */
export function verdictOn(
  error: unknown,
  jetStream: JetStream,
  { namespace, maxBytes }: Settings,
  waitedMs: number,
): UsageError | undefined {
  if (error instanceof UsageError) return error;
  const { cause, message } = error as Error;
  const refusal = refusalIn(error);
  const failure = (text: string): UsageError => new UsageError(`${jetStream.link.place}: ${text}`, { cause: error });

  if (cause instanceof Denial) {
    // The server of the domain itself strips the domain from a subject before it checks the permissions.
    const api = [...new Set(['$JS.API.>', jetStream.subjectOf('>')])].join(', ');
    return failure(`this user may not use ${cause.message}. Allow it spillway.>, ${api}, $JS.ACK.> and _INBOX.>.`);
  }
  if (isRefusal(error, Refusal.notEnabled, Refusal.notEnabledForAccount)) return withoutJetStream(jetStream);
  if (isEngineError(cause, 'noResponders') && waitedMs > 3000) return withoutJetStream(jetStream);
  if (isEngineError(error, 'full') || /insufficient storage/.test(message)) {
    return failure("JetStream has too little storage. Lower maxBytes, or raise the server's or the account's limit.");
  }
  if (isRefusal(error, Refusal.maxBytesRequired)) {
    const upgrade = `Upgrade nats-server to ${Version.lowersReplicated} or later`;
    return failure(
      maxBytes === undefined && !isOlder(jetStream.version, Version.keepsAtLimit)
        ? 'the account requires a limit on each stream. Start a worker with --max-bytes, or give the option maxBytes.'
        : 'the account requires a limit on each stream, and this server could delete data to enforce it. ' +
            `${upgrade}, or turn off the account's max_bytes_required.`,
    );
  }
  if (isRefusal(error, Refusal.maxBytesTooHigh)) {
    return failure(
      "the largest streams get 40% of maxBytes each, which is over the account's limit for one stream. " +
        "Lower maxBytes, or raise the account's disk_max_stream_bytes.",
    );
  }
  if (isRefusal(error, Refusal.noPeers)) {
    if (waitedMs < 5000) return undefined;
    return failure(`the streams cannot be placed (${refusal?.description}). Start more servers, or lower replicas.`);
  }
  if (isRefusal(error, Refusal.wrongStream)) {
    // Another process may have just made the stream, in which case the next attempt finds it.
    if (waitedMs < 2000) return undefined;
    return failure(
      `the namespace ${JSON.stringify(namespace)} already has streams in another JetStream domain, and both would store ` +
        'each write. Name that domain with --jetstream-domain or the option jetstreamDomain, or use another namespace.',
    );
  }
  // Another process got there first with other limits; the next attempt finds its stream.
  const mayPass = !refusal || refusal.code >= 500 || isRefusal(error, Refusal.streamNameInUse);
  if (!mayPass) return failure(`the streams cannot be set up (${refusal.description}). Check the account's limits.`);
  if (waitedMs < PATIENCE_MS && isEngineError(error, 'unavailable')) return undefined;
  return failure(`JetStream is not ready. ${message} Check that most of the cluster's servers are running.`);
}
