import { UsageError } from '@spillway/base';
import type { JetStreamAccountStats, ServerInfo } from 'nats';
import { isRefusal, Refusal, SETUP_ANSWER_MS, type JetStream } from '../jetstream/jetstream.ts';
import { isOlder, Version } from '../connection/versions.ts';

/** What the server that we are connected to says of itself. The streams may be on another. */
export type Greeter = Pick<ServerInfo, 'version' | 'jetstream' | 'cluster' | 'server_name'> & {
  readonly domain?: string;
};

/** What is known of the servers that hold the streams. */
export interface Survey {
  /** Their version, or in another domain the oldest that they can be. */
  readonly version: string;
  readonly isVersionExact: boolean;
  readonly isInDomain: boolean;
  readonly hasAccountLimit: boolean;
}

/** Throws a `UsageError` if its greeting already shows that a server will not do. */
export function checkGreeter(jetStream: JetStream, server: Greeter, replicas: number | undefined): void {
  const { place } = jetStream.link;
  if (isOlder(server.version, Version.supported)) {
    throw new UsageError(
      `${place}: nats-server ${server.version} is too old. Upgrade to ${Version.supported} or later.`,
    );
  }
  if (!isLocal(jetStream, server)) return;
  // A member of a cluster can pass requests on to others that have JetStream.
  if (!server.jetstream && !server.cluster) throw withoutJetStream(jetStream);
  // A lone leaf node gives its own name as that of its cluster.
  if (server.cluster && server.cluster !== server.server_name)
    requireSafeReplicas(place, server.version, replicas ?? 3);
}

export async function surveyOf(jetStream: JetStream, server: Greeter): Promise<Survey> {
  const account = await jetStream.call<JetStreamAccountStats>('INFO', undefined, SETUP_ANSWER_MS);
  const isVersionExact = isLocal(jetStream, server);
  return {
    version: isVersionExact ? server.version : oldestToAnswer(account),
    isVersionExact,
    isInDomain: (jetStream.domain ?? server.domain) !== undefined,
    hasAccountLimit: account.limits.max_storage > 0,
  };
}

/** How many replicas a new stream gets. Throws a `UsageError` if those that were asked for cannot be had. */
export async function replicasFor(
  jetStream: JetStream,
  server: Greeter,
  { version, isVersionExact }: Survey,
  asked: number | undefined,
): Promise<number> {
  const { place, logger } = jetStream.link;
  const isLone = (isLocal(jetStream, server) && !server.cluster) || !(await isClustered(jetStream));
  const replicas = asked ?? (isLone ? 1 : 3);
  if (isLone && replicas > 1) {
    throw new UsageError(`${place}: replicas is ${replicas}, but the server is not in a cluster. Set replicas to 1.`);
  }
  if (isVersionExact || version !== Version.purges) requireSafeReplicas(place, version, replicas);
  else if (replicas > 1) {
    const message = `The domain's servers are some release of 2.10. Replicas are safe only from ${Version.replicates}.`;
    logger.warn({ domain: jetStream.domain }, message);
  }
  return replicas;
}

export function withoutJetStream({ link, domain }: JetStream): UsageError {
  return new UsageError(
    domain === undefined
      ? `${link.place}: JetStream is not enabled. Add a jetstream block with "sync_interval: always" to the server's ` +
          'configuration, or enable it for the account. If this is a leaf node, name the JetStream domain of its hub ' +
          'with --jetstream-domain or the option jetstreamDomain.'
      : `${link.place}: no JetStream answers in the domain ${JSON.stringify(domain)}. Check the name against "domain" ` +
          "in the hub's jetstream block, that the leaf node is connected, and that the account has JetStream there.",
  );
}

function isLocal({ domain }: JetStream, server: Greeter): boolean {
  return domain === undefined || domain === server.domain;
}

/** The API gives no version, but its answers have gained fields. */
function oldestToAnswer(account: JetStreamAccountStats): string {
  const { level = 0 } = account.api as { readonly level?: number };
  if (level >= 5) return Version.lowersReplicated;
  if (level >= 1) return '2.11.0';
  return 'reserved_storage' in account ? Version.purges : '2.9';
}

/** Only a cluster knows of elections. No stream has this name, so none takes place. */
async function isClustered(jetStream: JetStream): Promise<boolean> {
  try {
    await jetStream.call('STREAM.LEADER.STEPDOWN.spillway_none', undefined, SETUP_ANSWER_MS);
  } catch (error) {
    if (isRefusal(error, Refusal.notClustered)) return false;
    if (!isRefusal(error, Refusal.streamNotFound)) throw error;
  }
  return true;
}

function requireSafeReplicas(place: string, version: string, replicas: number): void {
  if (replicas === 1 || !isOlder(version, Version.replicates)) return;
  throw new UsageError(
    `${place}: replicated streams on nats-server ${version} can accept two conflicting writes. ` +
      `Upgrade to ${Version.replicates} or later, or set replicas to 1.`,
  );
}
