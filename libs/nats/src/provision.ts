import { setTimeout as sleep } from 'node:timers/promises';
import { isEngineError, UsageError } from '@spillway/protocol';
import type { ServerInfo } from 'nats';
import { isRefusal, Refusal, refusalIn, type JetStream } from './jetstream.ts';
import { Denial } from './link.ts';
import type { Names } from './names.ts';
import type { Settings } from './settings.ts';
import { ensureStreams, type StreamPlan } from './streams.ts';
import { isOlder } from './versions.ts';

const OLDEST_SERVER = '2.9.10';
const OLDEST_REPLICATING_SERVER = '2.10.27';
/** Long enough for a cluster to elect its leaders. */
const PATIENCE_MS = 15_000;

type Server = Pick<ServerInfo, 'version' | 'jetstream' | 'cluster'>;

/** Decides how to store on this server, or throws a `UsageError` if it will not do. */
export function planFor(place: string, server: Server | undefined, { replicas, maxBytes }: Settings): StreamPlan {
  if (!server) throw new UsageError(`${place}: the connection was lost as it opened. Check the server's log.`);
  const defaultReplicas = server.cluster ? 3 : 1;
  if (isOlder(server.version, OLDEST_SERVER)) {
    throw new UsageError(`${place}: nats-server ${server.version} is too old. Upgrade to ${OLDEST_SERVER} or later.`);
  }
  // A member of a cluster can pass requests on to others that have JetStream.
  if (!server.jetstream && !server.cluster) throw withoutJetStream(place);
  if (!server.cluster && (replicas ?? 1) > 1) {
    throw new UsageError(`${place}: replicas is ${replicas}, but the server is not in a cluster. Set replicas to 1.`);
  }
  if ((replicas ?? defaultReplicas) > 1 && isOlder(server.version, OLDEST_REPLICATING_SERVER)) {
    throw new UsageError(
      `${place}: replicated streams on nats-server ${server.version} can accept two conflicting writes. ` +
        `Upgrade to ${OLDEST_REPLICATING_SERVER} or later, or set replicas to 1.`,
    );
  }
  return { defaultReplicas, replicas, maxBytes };
}

/** Makes the namespace ready, waiting out an election. Rejects with a `UsageError`. */
export async function provision(jetStream: JetStream, names: Names, plan: StreamPlan): Promise<void> {
  const startedAt = performance.now();
  for (;;) {
    try {
      await ensureStreams(jetStream, names, plan);
      return;
    } catch (error) {
      const verdict = verdictOn(error, jetStream.link.place, performance.now() - startedAt);
      if (verdict) throw verdict;
      await sleep(50 + Math.random() * 100);
    }
  }
}

function verdictOn(error: unknown, place: string, waitedMs: number): UsageError | undefined {
  const { cause, message } = error as Error;
  const refusal = refusalIn(error);
  const failure = (text: string): UsageError => new UsageError(`${place}: ${text}`, { cause: error });

  if (cause instanceof Denial) {
    return failure(`this user may not use ${cause.message}. Allow it spillway.>, $JS.API.>, $JS.ACK.> and _INBOX.>.`);
  }
  if (isRefusal(error, Refusal.notEnabled, Refusal.notEnabledForAccount)) return withoutJetStream(place);
  if (isEngineError(cause, 'noResponders') && waitedMs > 3000) return withoutJetStream(place);
  if (isEngineError(error, 'full') || /insufficient storage/.test(message)) {
    return failure("JetStream has too little storage. Lower maxBytes, or raise the server's or the account's limit.");
  }
  if (isRefusal(error, Refusal.noPeers)) {
    if (waitedMs < 5000) return undefined;
    return failure(`the streams cannot be placed (${refusal?.description}). Start more servers, or lower replicas.`);
  }
  // Another process got there first with other limits; the next attempt finds its stream.
  const mayPass = !refusal || refusal.code >= 500 || isRefusal(error, Refusal.streamNameInUse);
  if (!mayPass) return failure(`the streams cannot be set up (${refusal.description}). Check the account's limits.`);
  if (waitedMs < PATIENCE_MS && isEngineError(error, 'unavailable')) return undefined;
  return failure(`JetStream is not ready. ${message} Check that most of the cluster's servers are running.`);
}

function withoutJetStream(place: string): UsageError {
  return new UsageError(`${place}: JetStream is not enabled. Start the server with -js, or enable it for the account.`);
}
